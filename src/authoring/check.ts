import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { hasTopics } from '../checks/kinds/topic.ts';
import { logged, type TimedQuery } from '../checks/query-log.ts';
import type { CheckResult } from '../checks/result.ts';
import { runChecks, type RunOptions } from '../checks/run/run.ts';
import { schemaOn } from '../config/binding.ts';
import { readText } from '../contract/files.ts';
import { loadContract } from '../contract/load.ts';
import type { Contract, Server } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import type { Calendar } from '../time/calendar.ts';
import { engineFor } from '../warehouse/all/engines.ts';
import type { Warehouse } from '../warehouse/warehouse.ts';
import { openSource, type SourceChoice } from './source.ts';

export interface RunChoice extends SourceChoice {
  /** The path of the config. */
  config?: string;
}

/** What a contract knows only by name. */
interface Named {
  calendar: Calendar | undefined;
  elsewhere: (name: string) => Promise<Warehouse | undefined>;
}

type RunSource = Named & Pick<RunOptions, 'warehouse' | 'schema' | 'referenced'>;

/** Runs a contract once, with no store and no breaker. Its queries are added to `log`, if there is one. */
export function checkOnce(stated: Contract, choice: RunChoice, now: Date, log?: TimedQuery[]): Promise<CheckResult[]> {
  return withSource(stated, choice, async (source) => {
    const contract = asRunOn(stated, source.warehouse);
    const logging = log && {
      warehouse: logged(source.warehouse, log),
      async elsewhere(name: string) {
        const other = await source.elsewhere(name);
        return other && logged(other, log, name);
      },
    };
    const options = { ...source, now, ...logging };
    const { results } = await runChecks(contract, options);
    if (!results.some(({ status }) => status === 'fail' || status === 'warn')) return results;
    const { withCauses } = await import('../checks/cause/find.ts');
    return withCauses(contract, results, options);
  });
}

/** With `--source`, a contract that names no Kafka server may be run on topics, and gets their checks too. */
export function asRunOn(contract: Contract, { topics }: Warehouse): Contract {
  if (!topics || hasTopics(contract)) return contract;
  return { ...contract, servers: [...contract.servers, { name: '', type: 'kafka', line: 1 }] };
}

/** For a command with no daemon: opens the contract's warehouse and whatever else it names, and closes them after `work`. */
export async function withSource<T>(
  contract: Contract,
  choice: RunChoice,
  work: (source: RunSource) => Promise<T>,
): Promise<T> {
  const { close, ...named } = await namedInConfig(contract, choice);
  const { warehouse, server } = await openSource(contract, choice);
  try {
    const schema = schemaOn(contract, server?.name);
    return await work({ ...named, warehouse, schema, referenced: referencesOf(contract, server) });
  } finally {
    await Promise.allSettled([warehouse.close(), close()]);
  }
}

/** Loads the contracts that foreign keys point into, from beside this one. */
function referencesOf(contract: Contract, server: Server | undefined): RunOptions['referenced'] {
  return async (file) => {
    const other = await loadContract(resolve(dirname(contract.file), file), { variables: process.env });
    const same = other.servers.find(({ name }) => name === server?.name) ?? other.servers[0];
    return { contract: other, schema: schemaOn(other, same?.name) };
  };
}

/** Of the config it reads only the calendar and the warehouses that the contract asks for. */
async function namedInConfig(
  contract: Contract,
  { config: file = 'tripline.yaml', timeout }: RunChoice,
): Promise<Named & { close: () => Promise<void> }> {
  async function settingsFor(section: 'calendars' | 'warehouses', name: string, line?: number) {
    if (!existsSync(file)) {
      const message = `"${name}" is to be found under ${section} in the config, but there is no ${file}.`;
      throw new InputError([{ file: contract.file, line, message, remedy: 'Name the config with --config.' }]);
    }
    const { parseConfig } = await import('../config/read.ts');
    return parseConfig(await readText(file), file, process.env, { section, name });
  }

  async function findCalendar(): Promise<Calendar | undefined> {
    const named = contract.settings.calendar;
    if (!named) return undefined;
    const { calendarOf } = await import('../config/calendars.ts');
    return calendarOf(contract, (await settingsFor('calendars', named.name, named.line)).calendars);
  }

  async function open(name: string): Promise<Warehouse | undefined> {
    const [entry] = Object.values((await settingsFor('warehouses', name)).warehouses);
    return entry && engineFor(entry.url)?.open(entry.url, { timeout }, dirname(resolve(file)));
  }

  const opened = new Map<string, Promise<Warehouse | undefined>>();
  return {
    calendar: await findCalendar(),
    elsewhere(name) {
      const warehouse = opened.get(name) ?? open(name);
      opened.set(name, warehouse);
      return warehouse;
    },
    async close() {
      await Promise.allSettled([...opened.values()].map(async (warehouse) => (await warehouse)?.close()));
    },
  };
}
