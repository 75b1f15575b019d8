import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../time/duration.ts';
import { identifier } from '../../warehouse/standard-sql.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import { readSecurity, type Relation } from './catalog.ts';
import { whyUnfit } from './conditions.ts';
import { NO_ENTRY } from './entry.ts';
import { covers, filterSql, isIntact, nameSql, wantedFilter, type Filter, type StandingFilter } from './filter.ts';
import { stillHolds } from './hiding.ts';
import type { Claimed, Facts } from './plan.ts';
import { actorFor } from './privileges.ts';
import type { Roles } from './roles.ts';
import { Interference, isOvertaken, isRefusal, sqlState, type Transaction } from './session.ts';

/** What became of one table's filter. */
export interface Filtering {
  /** What the table has now. */
  filter?: StandingFilter;
  /** It hides all that it should, so readers may keep their grants. */
  holds: boolean;
  /** Why the table is blocked instead, as a clause. */
  refusal?: string;
  /** Its policies have yet to be changed, as it is in use. */
  isWaiting?: true;
  /** The table's stamp, if it was changed. */
  stamp?: string;
  statements: string[];
}

interface Options {
  isBusy: (relation: Relation) => boolean;
  /** For a preview. */
  isDry?: boolean;
  /** Whether to wait longer than usual for the first lock. */
  insists?: boolean;
}

/** Every table's lock is kept until the commit, and readers wait for that. The others are left to the next try. */
const MOST_CHANGES = 100;
const MOST_MISSES = 3;
/** Long enough for queries that overlap to drain, and for the server to cancel an autovacuum. */
const LONG_WAIT = 1.5 * SECOND;

/** Gives each claimed table the filter that it should have, as far as that can be done now. The grants follow from it. */
export async function setFilters(
  tx: Transaction,
  facts: Facts,
  { claimed }: Claimed,
  { isBusy, isDry = false, insists = false }: Options,
): Promise<Map<number, Filtering>> {
  const { roles, entries } = facts;
  const done = new Map<number, Filtering>();
  const fitness = new Map<string, string | undefined>();
  const count = { changes: 0, misses: 0 };
  const isAnyBusy = [...claimed.values()].some(({ relation }) => isBusy(relation));
  const tables = [...claimed.values()]
    .filter(({ relation, claims }) => relation.kind === 'table' || claims.some(({ hides }) => hides))
    .map((each) => ({ ...each, above: [...new Set(each.claims.flatMap(({ behind = [] }) => behind))] }))
    .sort((one, other) => one.above.length - other.above.length);

  for (const { relation, claims, above } of tables) {
    const entry = entries.get(relation.id) ?? NO_ENTRY;
    const wish = wantedFilter(relation, entry, claims, roles);
    const wholes = above.map((id): Partial<Filtering> => done.get(id) ?? { holds: stillHolds(id, facts) });
    const asItIs = (wanted: Filter | undefined): Filtering => ({
      filter: entry.filter,
      holds: wanted !== undefined && !!entry.filter && isIntact(relation, entry) && covers(entry.filter, wanted),
      statements: [],
    });

    const settle = async (wanted: Filter | undefined, refusal?: string): Promise<Filtering> => {
      const statements = filterSql(relation, entry, wanted);
      if (statements.length === 0) return wanted ? asItIs(wanted) : { holds: false, refusal, statements };
      const waiting = { ...asItIs(wanted), refusal, isWaiting: true } as const;
      // A filter gives way to a block only once every way in can be shut.
      const isHeldUp = wanted ? wholes.some(({ holds }) => !holds) : claims.length > 0 && isAnyBusy;
      if (isHeldUp || isBusy(relation) || count.changes >= MOST_CHANGES || count.misses >= MOST_MISSES) return waiting;
      const isFirst = count.changes + count.misses === 0;
      try {
        const outcome = await asOwner(tx, relation, roles, async (): Promise<Filtering | string> => {
          if (wanted) {
            const key = JSON.stringify([wanted.conditions, relation.columns]);
            if (!fitness.has(key)) fitness.set(key, await whyUnfit(tx, relation, wanted.conditions));
            const unfit = fitness.get(key);
            if (unfit !== undefined) return unfit;
          }
          if (isDry) return { filter: wanted && { ...wanted, print: '' }, holds: !!wanted, refusal, statements };
          const { print, stamp } = await change(tx, relation, statements, insists && isFirst);
          count.changes++;
          return { filter: wanted && { ...wanted, print }, holds: !!wanted, refusal, stamp, statements };
        });
        return typeof outcome === 'string' ? await settle(undefined, outcome) : outcome;
      } catch (error) {
        const state = sqlState(error);
        if (['55P03', '40P01'].includes(state ?? '')) {
          count.misses++;
          return waiting;
        }
        if (!state || !isRefusal(error) || isOvertaken(error) || claims.length === 0) throw error;
        if (!wanted) return { ...asItIs(undefined), refusal };
        return settle(undefined, `PostgreSQL refused the filter on ${tableLabel(relation)}: ${error.message}`);
      }
    };
    const isBlockedAbove = wholes.some(({ holds, isWaiting, refusal }) => !holds && (!isWaiting || !!refusal));
    done.set(relation.id, await (isBlockedAbove ? settle(undefined) : settle(wish.filter, wish.refusal)));
  }
  return done;
}

/** If `work` fails, the transaction goes on without what it did. */
async function asOwner<T>(tx: Transaction, relation: Relation, roles: Roles, work: () => Promise<T>): Promise<T> {
  const owner = roles.get(relation.owner);
  const become = ({ name }: { name: string }): string => `SET LOCAL ROLE ${identifier(name)}`;
  try {
    await tx.run(`SAVEPOINT filter; ${become(owner ? actorFor(relation, owner, roles) : roles.self)}`);
    const result = await work();
    await tx.run(`${become(roles.self)}; RELEASE filter`);
    return result;
  } catch (error) {
    if (isRefusal(error)) await tx.run('ROLLBACK TO filter; RELEASE filter');
    throw error;
  }
}

async function change(
  tx: Transaction,
  relation: Relation,
  statements: string[],
  insists: boolean,
): Promise<{ print: string; stamp: string }> {
  const lock = `LOCK TABLE ONLY ${nameSql(relation)} IN ACCESS EXCLUSIVE MODE`;
  if (insists) {
    const [usual] = await tx.rows<{ wait: string }>("SELECT current_setting('lock_timeout') AS wait");
    await tx.run(`SET LOCAL lock_timeout = ${LONG_WAIT}; ${lock}`);
    await tx.run("SELECT set_config('lock_timeout', $1, true)", [usual?.wait]);
  } else await tx.run(lock);

  const { stamp, security } = relation;
  const changed = new Interference(`the policies on ${tableLabel(relation)} were being changed`);
  if (!isDeepStrictEqual(await readSecurity(tx, relation), { stamp, security })) throw changed;
  await tx.run(statements.join(';\n'));
  const after = await readSecurity(tx, relation);
  if (!after) throw changed;
  return { print: after.security.print ?? '', stamp: after.stamp };
}

interface Insistence {
  isDue(contract: string): boolean;
  note(contract: string, isWaiting: boolean): void;
}

/** Says for which contracts it is time to wait longer for a lock: after 5 s of short tries, and then every 15 s. */
export function insistence(now = () => performance.now()): Insistence {
  const due = new Map<string, number>();
  return {
    isDue(contract: string): boolean {
      const isDue = now() >= (due.get(contract) ?? Infinity);
      if (isDue) due.set(contract, now() + 15 * SECOND);
      return isDue;
    },
    note(contract: string, isWaiting: boolean): void {
      if (!isWaiting) due.delete(contract);
      else if (!due.has(contract)) due.set(contract, now() + 5 * SECOND);
    },
  };
}
