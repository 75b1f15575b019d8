import { accessOf, rolesLetIn, wantOf } from '../breaker/access.ts';
import type { ContractRow } from '../store/contracts.ts';
import type { EnforcementRow } from '../store/enforcement.ts';
import { groupBy } from '../text/lists.ts';
import { tableKey } from '../warehouse/names.ts';
import type { TableName } from '../warehouse/warehouse.ts';
import { FOREIGN } from './domains.ts';
import { hasLapsed } from './expiry.ts';
import type { Hideable } from './hiding.ts';
import type { AccessAccount } from './views.ts';

// What one contract has put between readers and each of its tables. The account of access is made of these.

/** A contract, with what each of its enforcers has reported on the access that it wants now. */
export interface Reported extends Hideable, Pick<ContractRow, 'id' | 'tables'> {
  reports: Report[];
}

export interface Report extends Pick<
  EnforcementRow,
  'enforcer' | 'status' | 'stage' | 'block' | 'hidden' | 'withheld' | 'readers' | 'lost' | 'automatic'
> {
  /** The enforcer has row filters for the contract's warehouse. */
  canHide: boolean;
}

export interface Barrier {
  contract: string;
  /** Its `tableKey`. */
  table: string;
  kind: 'block' | 'filter';
  /** `partly`: someone may get through. `maybe`: it has not been read back. */
  holds: 'firmly' | 'partly' | 'maybe';
  /** The roles that an allow exempts from it. */
  letIn: string[];
}

type Status = AccessAccount['status'];

export const CAN_READ: Record<Status, AccessAccount['canRead']> = {
  open: 'yes',
  withheld: 'yes',
  lapsed: 'yes',
  'gate-only': 'yes',
  'gate-shut-by-another': 'yes',
  blocked: 'no',
  held: 'some',
  'rows-hidden': 'some',
  'partly-blocked': 'some',
  'hidden-by-another': 'some',
  'readers-lost': 'some',
  'partly-withheld': 'some',
  'block-partial': 'some',
  'restore-partial': 'some',
  'block-pending': 'unknown',
  'block-failed': 'unknown',
  'restore-pending': 'unknown',
  'restore-failed': 'unknown',
  'held-unconfirmed': 'unknown',
};

export const distinct = (names: string[]): string[] => [...new Set(names)];
export const keysOf = (tables: TableName[] = []): string[] => distinct(tables.map(tableKey));
export const wantsBlock = ({ breaker }: Reported): boolean => accessOf(wantOf(breaker)) === 'blocked';
export const isConfirmed = ({ status }: Report): boolean => status === 'enforced' || status === 'partial';

/** The topics that have been opened, so that no record expires unread. */
export const lapsedIn = (reports: Report[]): TableName[] => reports.flatMap(({ block }) => block?.expiry?.lapsed ?? []);

/** Whether an enforcer has read back a filter on each table of its block. */
export const onlyHides = ({ block, hidden }: Report): boolean => hidden?.tables.length === (block?.tables.length ?? -1);

/** One that holds nothing and has nothing left to do is no longer bound, and is listed only for its lost readers. */
const isBound = ({ status, stage }: Report): boolean => stage !== null || status !== 'enforced';

/** What holds by this contract alone. It is `blocked` only if every enforcer has read back a block that it placed. */
export function ownStatus(contract: Reported): Status {
  const { reports } = contract;
  const worst = (some: Report[]): 'failed' | 'pending' | 'partial' | undefined =>
    (['failed', 'pending', 'partial'] as const).find((status) => some.some((each) => each.status === status));
  if (!wantsBlock(contract)) {
    // An enforcer that was never given a block has nothing to restore.
    const behind = worst(reports.filter(({ stage }) => stage));
    return behind ? `restore-${behind}` : 'open';
  }
  const bound = reports.filter(isBound);
  if (bound.length === 0) return 'gate-only';
  const told = bound.filter((report) => !(report.withheld && report.status === 'pending') && !hasLapsed(report));
  if (told.length === 0) return bound.some(hasLapsed) ? 'lapsed' : 'withheld';
  const behind = worst(told);
  if (behind === 'failed' || behind === 'pending') return `block-${behind}`;
  if (bound.some(({ withheld }) => withheld)) return 'partly-withheld';
  if (behind ?? bound.some(hasLapsed)) return 'block-partial';
  if (told.every(onlyHides)) return 'rows-hidden';
  // A block in place of a filter covers only the tables that have bad rows.
  const isWhole = ({ block, hidden }: Report): boolean =>
    !block?.hide || (!hidden?.tables.length && block.tables.length >= keysOf(contract.tables).length);
  return told.every(isWhole) ? 'blocked' : 'partly-blocked';
}

/** A block leaves out what is withheld or outside its enforcer's scope, and a filter the tables with no bad rows. */
function mayCover(report: Report, table: string): boolean {
  if (!isBound(report) || keysOf([...(report.withheld?.tables ?? []), ...lapsedIn([report])]).includes(table))
    return false;
  if (report.withheld && report.status === 'pending') return false;
  return !isConfirmed(report) || !report.block || keysOf(report.block.tables).includes(table);
}

export function barriersOf(contract: Reported): Barrier[] {
  const canRead = CAN_READ[ownStatus(contract)];
  if (canRead === 'yes') return [];
  const bound = contract.reports.filter(isBound);
  return keysOf(contract.tables).flatMap((table): Barrier | [] => {
    const covering = bound.filter((report) => mayCover(report, table));
    if (covering.length === 0) return [];
    const filtering = covering.filter(({ hidden }) => keysOf(hidden?.tables).includes(table));
    const agree = covering.length === bound.length && (filtering.length === 0 || filtering.length === bound.length);
    const isFirm = agree && covering.every(({ status }) => status === 'enforced');
    return {
      contract: contract.id,
      table,
      kind: filtering.length === covering.length ? 'filter' : 'block',
      holds: canRead === 'unknown' ? 'maybe' : isFirm ? 'firmly' : 'partly',
      letIn: rolesLetIn(contract.breaker),
    };
  });
}

/** Whether each of the tables has one of these blocks. */
export const blockAll = (barriers: Barrier[], tables: string[]): boolean =>
  tables.length > 0 && tables.every((key) => barriers.some(({ table, kind }) => table === key && kind === 'block'));

export const firm = (barriers: Barrier[]): Barrier[] => barriers.filter(({ holds }) => holds === 'firmly');

/** A role gets past a table's barriers only if each of them exempts it. */
export function exemptions(barriers: Barrier[]): Pick<AccessAccount, 'letIn' | 'letInPartly'> {
  const byTable = [...groupBy(barriers, ({ table }) => table).values()];
  const passed = (role: string): number =>
    byTable.filter((some) => some.every(({ letIn }) => letIn.includes(role))).length;
  const roles = distinct(barriers.flatMap(({ letIn }) => letIn));
  // The roles of a contract in another domain may be those of a table that the caller does not know.
  const known = new Set(barriers.flatMap(({ contract, letIn }) => (contract === FOREIGN ? [] : letIn)));
  const named = (some: string[]): string[] => distinct(some.map((role) => (known.has(role) ? role : 'some roles')));
  return {
    letIn: named(roles.filter((role) => passed(role) === byTable.length)),
    letInPartly: named(roles.filter((role) => passed(role) > 0 && passed(role) < byTable.length)),
  };
}
