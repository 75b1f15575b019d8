import { SECOND } from '../../time/duration.ts';
import { readAddress } from '../../warehouse/mysql/address.ts';
import type { Place } from '../../warehouse/mysql/describe.ts';
import { finding, type Finding } from '../../warehouse/warehouse.ts';
import type { Enforcer, Preview } from '../enforcer.ts';
import { Refusal } from '../grants/refusal.ts';
import { unknownNames } from '../grants/settings.ts';
import { isOpen, writeAheadEnforcer, type GrantSession } from '../grants/write-ahead.ts';
import { Accounts } from './accounts.ts';
import { readRelation, readRoutines } from './catalog.ts';
import { doorsOf, look } from './doors.ts';
import { describeGrants, merge, statements, without, type Grant } from './grant.ts';
import { openLedger, type Ledger } from './ledger.ts';
import type { Change } from './plan.ts';
import { blockReport, exposure, lossOn, releaseRemarks, strangers, type MysqlLoss } from './report.ts';
import { isRefusal, withServer, type Query } from './session.ts';
import type { MysqlSettings } from './settings.ts';
import { survey, type Survey } from './survey.ts';

export function openMysqlGrants(settings: MysqlSettings, base?: string): Enforcer {
  const address = readAddress(settings.url, base);
  return writeAheadEnforcer<Grant, Change>(
    {
      connect: (mode, work) => withServer(address, mode, (query) => work(sessionOn(query, settings, address.database))),
      watch: { every: SECOND, look: (blocks) => withServer(address, 'read', (query) => look(query, blocks)) },
      isRefusal,
      merge,
      describe: describeGrants,
      remarks: releaseRemarks,
    },
    settings,
  );
}

function sessionOn(query: Query, settings: MysqlSettings, database: string | undefined): GrantSession<Grant, Change> {
  const ledger = openLedger(query, settings.ledger);
  let known: Promise<Accounts> | undefined;
  const accounts = (): Promise<Accounts> => (known ??= Accounts.read(query));
  return {
    ledger,
    async plan(request, earlier) {
      const facts = await survey(query, ledger, await accounts(), { ...request, database }, earlier);
      return {
        ...facts,
        doors: () => doorsOf(facts),
        blockReport: async () => blockReport(facts, await readRoutines(query)),
      };
    },
    apply: (change) => apply(query, change),
    async losses(contract) {
      const losses: MysqlLoss[] = [];
      for (const entry of await ledger.entriesWithLosses(contract))
        losses.push(lossOn(await readRelation(query, entry), entry, contract, await accounts()));
      return losses;
    },
    grant: (relation, grants) => send(query, 'GRANT', grants, relation),
    async grantsOf(name) {
      const named = (await accounts()).named(name);
      return ({ account }) => named.includes(account);
    },
    preview: async (request) =>
      preview(query, await survey(query, ledger, await accounts(), { ...request, database }, []), request.exempt),
    diagnose: async () => diagnose(query, ledger, await accounts(), settings),
  };
}

async function send(query: Query, verb: 'GRANT' | 'REVOKE', grants: Grant[], place: Place): Promise<void> {
  for (const statement of statements(verb, grants, place)) await query(statement);
}

async function apply(query: Query, change: Change): Promise<string[]> {
  const { relation, wanted, after } = change;
  const differs = (grants: Grant[]): boolean => without(grants, wanted).length + without(wanted, grants).length > 0;
  const readBack = async (): Promise<Grant[]> => (await readRelation(query, relation)).grants;

  if (differs(relation.grants)) {
    // Loans come first, so that nobody who is spared is refused in between.
    await send(query, 'GRANT', without(wanted, relation.grants), relation);
    await send(query, 'REVOKE', without(relation.grants, wanted), relation);
    await send(query, 'GRANT', without(wanted, await readBack()), relation);
    if (differs(await readBack())) throw new Refusal('the grants did not read back as they were set');
  }
  return isOpen(change) ? after.dropped : [];
}

async function preview(query: Query, facts: Survey, exempt: string[]): Promise<Preview> {
  const fault = await faultOf(query, facts.accounts);
  if (fault !== undefined) throw new Refusal(fault);
  const steps = facts.changes.flatMap(({ relation, wanted }) => [
    ...statements('GRANT', without(wanted, relation.grants), relation),
    ...statements('REVOKE', without(relation.grants, wanted), relation),
  ]);
  return { ...exposure(facts, await readRoutines(query)), ...strangers(exempt, facts), steps };
}

/** Why no block could work, if none could. */
async function faultOf(query: Query, { self }: Accounts): Promise<string | undefined> {
  const [[readOnly] = []] = await query('SELECT @@read_only');
  if (readOnly === '1') return 'The server is read-only. Point the url at the primary.';
  const mayGrant = (await query('SHOW GRANTS')).some(([grant]) => grant?.endsWith('WITH GRANT OPTION'));
  return mayGrant ? undefined : `${self} needs SELECT WITH GRANT OPTION on the tables that it blocks.`;
}

async function diagnose(query: Query, ledger: Ledger, accounts: Accounts, settings: MysqlSettings): Promise<Finding[]> {
  const fault = await faultOf(query, accounts);
  if (fault !== undefined) return [finding('error', fault)];
  const { self } = accounts;
  if (!accounts.level(self, 'write', settings.ledger, accounts.sources(self))) {
    return [finding('error', `${self} needs CREATE, INSERT, UPDATE and DELETE on ${settings.ledger}.*.`)];
  }
  await ledger.holds();
  const unseen = finding('warning', `Without SELECT and SHOW VIEW on all of *.*, ${self} may miss views.`);
  return [
    finding('ok', `Connected as ${self}. The ledger is kept in the database ${settings.ledger}.`),
    ...(accounts.seesEveryView ? [] : [unseen]),
    ...unknownNames(settings, 'account', (name) => accounts.named(name).length > 0),
  ];
}
