import type { PlannedCheck } from '../../checks/kind.ts';
import { RecordJudge } from '../../checks/run/records.ts';
import { valuesOf } from '../../checks/source.ts';
import type { FilterBinding } from '../../config/filters.ts';
import type { Decoder } from '../../kafka/decode/decoder.ts';
import { Schemas } from '../../kafka/decode/schemas.ts';
import type { KafkaRecord } from '../../kafka/records.ts';
import type { DecodedRecord } from '../../warehouse/kafka/table.ts';
import type { Fault } from './tally.ts';
import type { Filtered } from './terms.ts';

/** One version of a contract, ready to judge records. */
export interface Rules {
  version: string;
  /** The bad ones. Rejects if any could not be judged, for a reason that is not its own. Calls may not overlap. */
  judge(records: KafkaRecord[]): Promise<Map<KafkaRecord, Fault>>;
  close(): Promise<void>;
}

/** A rule that allows some bad rows is a promise about their share, which no single record breaks. */
export function setsAside({ severity, quarantine, allowance, tolerance }: PlannedCheck): boolean {
  return severity === 'error' && (quarantine ?? (!allowance && Number(tolerance ?? 0) === 0));
}

export async function openRules(filter: FilterBinding, { contract, object, checks }: Filtered): Promise<Rules> {
  const schemas = new Schemas(filter.schemas);
  try {
    const decoder = await schemas.decoder({
      topic: filter.to,
      message: object.name,
      ...valuesOf(contract, object).values,
    });
    const judge = await RecordJudge.open(contract, object, checks.filter(setsAside));
    return {
      version: contract.version,
      judge: (records) => faultsIn(records, decoder, judge, `${object.name}.decodable`),
      close: () => judge.close().finally(() => schemas.close()),
    };
  } catch (error) {
    await schemas.close();
    throw error;
  }
}

async function faultsIn(
  records: KafkaRecord[],
  decoder: Decoder,
  judge: RecordJudge,
  decodable: string,
): Promise<Map<KafkaRecord, Fault>> {
  const faults = new Map<KafkaRecord, Fault>();
  const decoded: (DecodedRecord & { record: KafkaRecord })[] = [];
  for (const record of records) {
    const { partition, offset, timestamp, key, value, headers } = record;
    if (!value) continue;
    const pending = decoder.decode(value, headers);
    const json = pending instanceof Promise ? await pending : pending;
    if (typeof json === 'string') decoded.push({ record, partition, offset, timestamp, key, json });
    else faults.set(record, { checks: [decodable], reason: json.message });
  }
  if (decoded.length === 0) return faults;
  for (const [at, broken] of await judge.judge(decoded)) {
    const record = decoded[at]?.record;
    if (record) faults.set(record, { checks: broken.map(({ id }) => id) });
  }
  return faults;
}
