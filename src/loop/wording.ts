import { listNames } from '../text/lists.ts';
import { formatCount, quantity, shellWord } from '../text/words.ts';
import type { AccessAccount, ContractView, EntryView, Fallback } from './views.ts';

// The account of access in words, for alerts, commands, agents and the console. It runs in the browser too.

export interface AccessWords {
  tone: 'good' | 'warn' | 'bad';
  /** For the console's lists. */
  label: string;
  /** For a terminal. */
  brief: string;
  /** Without its full stop. */
  sentence: string;
}

const words = (
  tone: AccessWords['tone'],
  label: string,
  sentence: string,
  brief = label.toLowerCase(),
): AccessWords => ({
  tone,
  label,
  brief,
  sentence,
});

export const BRAKES = { pause: 'the pause', maxBlocked: 'maxBlocked' };

const BLOCKED_FOR: Partial<Record<AccessAccount['cause'], string>> = {
  hand: ' by hand',
  upstream: ', as its tables may have bad rows from upstream',
};

export function describeAccess({ status, cause, brake, heldBy, letIn, hiding }: AccessAccount): AccessWords {
  const by = BRAKES[brake ?? 'pause'];
  const except = letIn.length > 0 ? `, but an allow exempts ${listNames(letIn)}` : '';
  const unconfirmed = hiding && HIDING[status];
  if (unconfirmed) return unconfirmed;
  switch (status) {
    case 'blocked':
      return words(
        'bad',
        cause === 'upstream' ? 'Blocked from upstream' : 'Blocked',
        `Readers are blocked${BLOCKED_FOR[cause] ?? ''}${except}`,
      );
    case 'rows-hidden':
      return words('warn', 'Rows hidden', `The bad rows are hidden, and readers get the others${except}`);
    case 'partly-blocked':
      return words(
        'bad',
        'Partly blocked',
        `Readers are blocked in some places, and get the good rows in others${except}`,
      );
    case 'hidden-by-another':
      return words(
        'warn',
        'Rows hidden by another',
        'Another contract hides some of its rows',
        `rows hidden by ${heldBy.join(', ')}`,
      );
    case 'block-failed':
      return words('bad', 'Block failed', 'The block failed: readers may still get in');
    case 'block-pending':
      return words('warn', 'Block pending', 'The block is not confirmed: readers may still get in');
    case 'block-partial':
      return words('warn', 'Block partial', 'The block is partial: some readers still get in');
    case 'withheld':
      return words('warn', 'Block withheld', `The block is withheld by ${by}: readers still have access`);
    case 'partly-withheld':
      return words(
        'warn',
        'Block partly withheld',
        `Part of the block is withheld by ${by}: some tables are still open`,
      );
    case 'lapsed':
      return words('bad', 'Block ended', 'The block has ended, so that no record expires unread: readers have access');
    case 'gate-only':
      return words('bad', 'Gate shut', 'The gate is shut, but no enforcer stops readers', 'gate shut (no enforcer)');
    case 'restore-failed':
      return words('bad', 'Restore failed', 'The restore failed: readers may still be shut out');
    case 'restore-pending':
      return words('warn', 'Restore pending', 'The restore is not confirmed yet');
    case 'restore-partial':
      return words('warn', 'Restore partial', 'The restore is partial: some readers are still shut out');
    case 'held':
      return words('bad', 'Held by another', 'Another contract holds its tables', `held by ${heldBy.join(', ')}`);
    case 'held-unconfirmed':
      return words(
        'warn',
        'May be held',
        'Another contract may hold its tables',
        `may be held by ${heldBy.join(', ')}`,
      );
    case 'gate-shut-by-another':
      return words(
        'warn',
        'Open, gate shut',
        'Readers have access, but another contract has shut the gate',
        'open (gate shut)',
      );
    case 'readers-lost':
      return words('bad', 'Readers lost', 'Some readers did not get their access back', 'open, but readers lost');
    case 'open':
      return OPEN[cause] ?? words('good', 'Open', 'Readers have access');
  }
}

const HIDING: Partial<Record<AccessAccount['status'], AccessWords>> = {
  'block-failed': words('bad', 'Hiding failed', 'The bad rows could not be hidden: readers may still get them'),
  'block-pending': words('warn', 'Hiding pending', 'The filter is not confirmed: readers may still get the bad rows'),
  'block-partial': words('warn', 'Hiding partial', 'The filter is partial: some readers still get the bad rows'),
};

/** What is hidden, in sentences. `time` writes an instant. */
export function describeHiding(
  { checks, rows, windows, closed }: NonNullable<AccessAccount['hiding']>,
  time: (iso: string) => string,
): string[] {
  const starts = [...new Set(windows.map(({ start }) => time(start)))];
  return [
    checks.length > 0 &&
      `The filter is for rows that break ${listNames(checks)}, of which there ${rows === 1 ? 'was' : 'were'} ${formatCount(rows)} at the last count.`,
    starts.length > 0 &&
      `The filter covers all rows in the ${starts.length === 1 ? 'window' : 'windows'} from ${listNames(starts)}.`,
    closed.length > 0 &&
      `The filter would not hold on ${listNames(closed)}, so ${closed.length === 1 ? 'that is' : 'those are'} blocked.`,
  ].filter((sentence) => typeof sentence === 'string');
}

/** Completes "because", after the names of checks. */
export const OBSTACLES: Record<Extract<Fallback, { checks: string[] }>['reason'], string> = {
  'no-rows': 'no particular rows are to blame',
  'other-rows': 'a filter cannot compare a row with the others',
  'another-table': 'a filter cannot look into another table',
  clock: 'which rows are to blame changes with the time',
  'contract-sql': "a contract's own SQL never runs with a reader's rights",
};

/** Why a contract that would rather hide rows blocks. */
export function describeFallback(fallback: Fallback): string {
  switch (fallback.reason) {
    case 'limit': {
      const { table, rows, found, limit } = fallback;
      return `Rows cannot be hidden instead: ${formatCount(found)} of ${quantity(rows, 'row')} in ${table} would be, which is over the hideLimit of ${limit}%.`;
    }
    case 'uncounted':
      return 'Rows cannot be hidden instead until a run has found and counted the bad ones.';
    case 'engine':
      return fallback.detail ?? `Rows cannot be hidden instead, because ${fallback.enforcer} has no row filters.`;
    default:
      return `Rows cannot be hidden instead for ${listNames(fallback.checks)}, because ${OBSTACLES[fallback.reason]}.`;
  }
}

const OPEN: Partial<Record<AccessAccount['cause'], AccessWords>> = {
  observing: words('good', 'Open, observing', 'Readers have access', 'open (observing)'),
  'would-block': words(
    'warn',
    'Open, would block',
    'Readers have access, as it does not enforce',
    'open (would block)',
  ),
  allow: words('warn', 'Open by override', 'Readers have access by override', 'open (override)'),
  release: words('warn', 'Open, released', 'Readers have access since its release', 'open (released)'),
};

/** The command that ends the contract's own wish for a block. */
export function remedyFor({ id, access, file, account, blocksByItself }: ContractView): string | undefined {
  if (access !== 'blocked') return undefined;
  if (file === null) return `tripline release ${shellWord(id)}`;
  const steps = [
    ...(account.cause === 'hand' ? ['clear'] : []),
    ...(blocksByItself ? ['allow --reason "WHY" --for 1h'] : []),
  ];
  return steps.map((step) => `tripline override ${shellWord(id)} ${step}`).join(' && ');
}

/** What that command is good for. It lets nobody in who can read already, or whom another contract shuts out. */
export function purposeOfRemedy({ actions: { release } }: AccessAccount): string {
  if (release?.change === 'opens') return 'To let readers in now';
  return release?.gateShut ? "To end this contract's part in the block" : 'To open the gate now';
}

export function describeHold({ contract, incident, repaired }: ContractView['upstreamHolds'][number]): string {
  if (contract === null || incident === null) return 'It may have bad rows from upstream. Their source is not known.';
  return `It may have bad rows from ${contract} (incident ${incident}), which is ${repaired ? 'repaired now' : 'not repaired yet'}.`;
}

/** What ends a contract's holds, other than a clear. */
export function adviseOnHolds({ upstreamHolds }: ContractView): string {
  const first = upstreamHolds.every(({ repaired }) => repaired) ? 'Rebuild' : 'After the repair upstream, rebuild';
  return `${first} the tables that the bad rows passed through, and then its own, each in full. A view returns with the tables under it.`;
}

export function describeEntry({ message, heldBy }: Pick<EntryView, 'message' | 'heldBy'>): string {
  return heldBy.length > 0 ? `${message} Held by ${heldBy.join(', ')}.` : message;
}
