import { dirname, resolve } from 'node:path';
import type { CheckResult } from '../checks/result.ts';
import { runChecks } from '../checks/run.ts';
import { schemaOn } from '../config/binding.ts';
import { loadContract } from '../contract/load.ts';
import type { Contract } from '../contract/model.ts';
import { openSource } from './source.ts';
import type { SourceChoice } from './source.ts';
import { surroundings } from './surroundings.ts';
import type { SurroundingsChoice } from './surroundings.ts';

/** Runs a contract once, with no store and no breaker. */
export async function checkOnce(
  contract: Contract,
  choice: SourceChoice & SurroundingsChoice,
  now: Date,
): Promise<CheckResult[]> {
  const { close, ...around } = await surroundings(contract, choice);
  const { warehouse, server } = await openSource(contract, choice);
  const referenced = async (file: string): Promise<{ contract: Contract; schema?: string }> => {
    const other = await loadContract(resolve(dirname(contract.file), file), { variables: process.env });
    const same = other.servers.find(({ name }) => name === server?.name) ?? other.servers[0];
    return { contract: other, schema: schemaOn(other, same?.name) };
  };
  try {
    const schema = schemaOn(contract, server?.name);
    return (await runChecks(contract, { warehouse, schema, now, referenced, ...around })).results;
  } finally {
    await Promise.all([warehouse.close(), close()]);
  }
}
