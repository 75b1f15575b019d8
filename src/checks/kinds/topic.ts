import type { Contract, DataObject } from '../../contract/model.ts';
import { listFirst } from '../../text/lists.ts';
import { capitalise, formatCount, quantity } from '../../text/words.ts';
import { RECORD_COLUMNS, sizeOfSpans, type Records } from '../../warehouse/topics.ts';
import { fromClause, type RowCondition } from '../condition.ts';
import { draftOn } from '../drafts.ts';
import { firmPart } from '../firm.ts';
import { Skipped, type CheckDraft, type Context, type Kind, type PlannedCheck } from '../kind.ts';
import { isTolerated } from '../rows.ts';
import { sourceOf, type Source } from '../source.ts';

const { partition: PARTITION, offset: OFFSET } = RECORD_COLUMNS;
const SAMPLES = 5;
const MOST_SAID = 5;

export const hasTopics = ({ servers }: Contract): boolean => servers.some(({ type }) => type === 'kafka');

/** What every topic promises, whatever its contract says. */
export const topic: Kind = {
  names: ['decodable', 'registered', 'gap'],
  ofContract: (contract, planned) =>
    hasTopics(contract)
      ? contract.objects.flatMap((object) => [decodable(object), registered(object, planned), gap(object)])
      : [],
};

async function recordsOf(context: Context, object: DataObject): Promise<[Records, Source]> {
  const source = await sourceOf(context, object);
  if (!source.table.records) throw new Skipped('It is about topics, and this is a table.');
  return [source.table.records, source];
}

function decodable(object: DataObject): CheckDraft {
  return {
    ...draftOn(object, 'decodable', 'schema'),
    expected: 'every value can be decoded',
    scope: 'row',
    async run(context) {
      const [{ all, isNew }, { table, dialect }] = await recordsOf(context, object);
      const condition: RowCondition = {
        from: all,
        among: [isNew],
        table: table.name,
        sql: 'fault IS NOT NULL',
        columns: [],
        needs: 'nothing',
        hasContractSql: false,
      };
      const counts = `SELECT count(*), ${dialect.countIf(condition.sql)} ${fromClause(condition)}`;
      const [rows = 0, found = 0] = (await context.session.query(counts)).flat().map(Number);
      const message = `${formatCount(found)} of ${quantity(rows, 'record')} cannot be decoded`;
      const measured = { value: found, unit: 'rows', rows, failingRows: found, condition } as const;
      if (found === 0) return { outcome: 'met', ...measured, message };
      if (isTolerated({ rows, found }, context))
        return {
          outcome: 'met',
          ...measured,
          message: `${message}, within the tolerance of ${context.tolerance ?? 0}%`,
        };

      const bad = await context.session.query(
        `SELECT ${PARTITION}, ${OFFSET}, fault ${fromClause(condition, condition.sql)} ORDER BY 1, 2 LIMIT ${SAMPLES}`,
      );
      const samples = bad.map(([partition = null, offset = null, reason = null]) => ({
        [PARTITION]: partition,
        [OFFSET]: offset,
        reason,
      }));
      return { outcome: 'missed', ...measured, message, samples };
    },
  };
}

function registered(object: DataObject, planned: () => PlannedCheck[]): CheckDraft {
  return {
    ...draftOn(object, 'registered', 'schema'),
    expected: 'a registered schema keeps to the contract',
    scope: 'schema',
    async run(context) {
      const [records] = await recordsOf(context, object);
      if (!records.registered) return { outcome: 'met', message: 'The warehouse has no registry' };
      const found = await records.registered(firmPart(object, planned()));
      // No offset shows a change in the registry.
      const holdsUntil = context.now.getTime();
      if (!found) return { outcome: 'met', message: 'The registry has no schema for the topic', holdsUntil };
      if (found.unreadable !== undefined) {
        const message = `${capitalise(found.label)} cannot be compared with the contract. ${found.unreadable}`;
        return { outcome: 'doubtful', message, holdsUntil };
      }
      const said = found.departures.map(({ message }) => message);
      const how = said.length > 0 ? 'departs from the contract' : 'keeps to the contract';
      const more = said.length > MOST_SAID ? [`and ${formatCount(said.length - MOST_SAID)} more`] : [];
      const list = said.length > 0 ? `: ${[...said.slice(0, MOST_SAID), ...more].join('; ')}` : '';
      const message = `${capitalise(found.label)} ${how}${list}`;
      return { outcome: said.length > 0 ? 'missed' : 'met', value: said.length, message, holdsUntil };
    },
  };
}

/** Records that nobody checked are not known to be bad, so by default they block nobody. */
function gap(object: DataObject): CheckDraft {
  return {
    ...draftOn(object, 'gap', 'sla'),
    severity: 'warning',
    scope: 'schema',
    expected: 'no record leaves the topic unchecked',
    async run(context) {
      const [{ excerpt }] = await recordsOf(context, object);
      const { missed = [], remade } = excerpt;
      const value = sizeOfSpans(missed);
      const spans = missed.map(({ partition, from, to }) => `${from} to ${to - 1} of partition ${partition}`);
      const faults = [
        ...(remade ? ['The topic was made anew or cut short, and any records that had not been checked are gone'] : []),
        ...(value > 0 ? [`${quantity(value, 'offset')} left the topic unchecked: ${listFirst(5, spans)}`] : []),
      ];
      if (faults.length === 0) return { outcome: 'met', value, message: 'No offset was lost before it was read' };
      return { outcome: 'missed', value, countsFaults: true, message: faults.join('. ') };
    },
  };
}
