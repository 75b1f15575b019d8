import { groupBy, listNames } from '../text/lists.ts';
import { formatCount, quantity, shellWord } from '../text/words.ts';
import { FOREIGN } from './domains.ts';
import { isPastSunset } from './standing.ts';
import type { AccessAccount, BrakesView, ContractView, Effect, EntryView, Fallback } from './views.ts';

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

const BRAKES = { pause: 'the pause', maxBlocked: 'maxBlocked' };

const BLOCKED_FOR: Partial<Record<AccessAccount['cause'], string>> = {
  hand: ' by hand',
  upstream: ', as its tables may have bad rows from upstream',
};

/** Whom an allow lets past, if anyone. */
export function describeExempt({ letIn = [], letInPartly = [] }: Pick<Effect, 'letIn' | 'letInPartly'>): string {
  const parts = [listNames(letIn), letInPartly.length > 0 && `${listNames(letInPartly)} on some tables`];
  return parts.filter(Boolean).join(', and ');
}

export function describeAccess(account: AccessAccount): AccessWords {
  const { status, canRead, cause, brake, heldBy, hiding } = account;
  const by = BRAKES[brake ?? 'pause'];
  const exempt = describeExempt(account);
  const except = exempt && `, but an allow exempts ${exempt}`;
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
        `Readers are blocked from some tables, and get the good rows of others${except}`,
      );
    case 'hidden-by-another':
      return words(
        'warn',
        'Rows hidden by another',
        `Another contract hides some of its rows${except}`,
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
      return words(
        'bad',
        'Held by another',
        `Another contract holds its tables${canRead === 'no' ? '' : ' in part'}${except}`,
        `held by ${heldBy.join(', ')}`,
      );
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
export function purposeOfRemedy({ status, actions: { release } }: AccessAccount): string {
  if (release?.change === 'opens')
    return status === 'rows-hidden' ? 'To show the bad rows too' : 'To let readers in now';
  return release?.gateShut ? "To end this contract's part in the block" : 'To open the gate now';
}

export function describeHold({ contract, incident, repaired }: ContractView['upstreamHolds'][number]): string {
  if (contract === null || incident === null) return 'It may have bad rows from upstream. Their source is not known.';
  const source = contract === FOREIGN ? 'a contract in another domain' : contract;
  return `It may have bad rows from ${source} (incident ${incident}), which is ${repaired ? 'repaired now' : 'not repaired yet'}.`;
}

/** What ends a contract's holds, other than a clear. */
export function adviseOnHolds({ upstreamHolds }: ContractView): string {
  const first = upstreamHolds.every(({ repaired }) => repaired) ? 'Rebuild' : 'After the repair upstream, rebuild';
  return `${first} the tables that the bad rows passed through, and then its own, each in full. A view returns with the tables under it.`;
}

/** A sentence about access, and the names that go with it. */
export interface Line {
  text: string;
  tone?: 'warn' | 'bad';
  readers?: string[];
  contracts?: string[];
  /** Its readers are those whom a block would shut out, which only the enforcers can say. */
  asksEnforcers?: true;
}

const lines = (...some: (Line | string | false | null | undefined)[]): Line[] =>
  some.flatMap((line) => (!line ? [] : typeof line === 'string' ? { text: line } : line));

/** Who is kept from what, and why. `time` writes an instant. */
export function describeReaders({ account, alsoBlockedBy }: ContractView, time: (iso: string) => string): Line[] {
  const { status, shutOut, letIn, letInPartly, hiding, fallback, retention, heldBy, lost } = account;
  const gateOnly = alsoBlockedBy.filter((id) => !heldBy.includes(id));
  const named = (text: string, readers: string[] = [], tone?: Line['tone']) =>
    readers.length > 0 && { text, readers, tone };
  return lines(
    named(account.canRead === 'no' || status === 'blocked' ? 'Shut out:' : 'Shut out, in whole or in part:', shutOut),
    named(
      'These get only the good rows:',
      hiding?.readers.filter((who) => ![...letIn, ...shutOut].includes(who)),
    ),
    named('Let in by an allow:', letIn),
    named('Let in by an allow, to some tables:', letInPartly),
    ...(hiding ? describeHiding(hiding, time) : []),
    fallback && describeFallback(fallback),
    retention?.endsAt && {
      tone: 'warn',
      text: `The block ends on ${time(retention.endsAt)} at the latest, so that no record expires unread.`,
    },
    heldBy.length > 0 && { text: `These contracts ${HOLDS[status] ?? 'also hold'} its tables:`, contracts: heldBy },
    gateOnly.length > 0 && {
      text: 'These contracts have shut the gate, but their blocks are not in place:',
      contracts: gateOnly,
    },
    named('These could read before a block, and did not get that back:', lost, 'bad'),
  );
}

const HOLDS: Partial<Record<AccessAccount['status'], string>> = {
  held: 'hold',
  'held-unconfirmed': 'may hold',
  'hidden-by-another': 'hide rows of',
};

type Override = NonNullable<ContractView['override']>;

export const allowIn = ({ override, waitingAllow }: ContractView): Override | null =>
  override?.access === 'allow' ? override : waitingAllow;

export const nameOverride = ({
  actor,
  access,
  roles,
}: Pick<Override, 'actor' | 'access'> & Partial<Pick<Override, 'roles'>>): string =>
  `${actor}'s ${access === 'block' ? 'block by hand' : 'allow'}${roles ? ` for ${listNames(roles)}` : ''}`;

/** Why the contract's allow does not do what it was given for, if it does not. */
export function whyAllowIdles(view: ContractView): string | undefined {
  const allow = allowIn(view);
  if (!allow) return undefined;
  const { overtakenBy, roles } = allow;
  if (view.waitingAllow) return `${nameOverride(allow)} has no effect under that block.`;
  if (overtakenBy.length > 0)
    return `${nameOverride(allow)} is overtaken: it does not cover what has failed or grown since, which is ${listNames(overtakenBy)}.`;
  const { heldBy, letIn, canRead } = view.account;
  const isBarred = heldBy.length > 0 && canRead !== 'unknown' && (roles?.some((role) => !letIn.includes(role)) ?? true);
  return isBarred ? `${nameOverride(allow)} lets nobody past another contract.` : undefined;
}

/** Whether an action would leave readers without rows that they may have now. */
export const shutsOut = (effect: Effect | null): boolean =>
  effect?.change === 'blocks' || effect?.change === 'blocks-some' || effect?.change === 'hides';

/** What an action would change. `when` ends the sentence that says so. */
export function describeEffect(view: ContractView, effect: Effect | null, when: string): Line[] {
  if (!effect) return lines("No reader's access changes now.");
  const { account, enforcement, access, alsoBlockedBy } = view;
  const { change, brake, gateShut, letIn = [], letInPartly = [] } = effect;
  const wasShut = access === 'blocked' || alsoBlockedBy.length > 0;
  const isOpen = change === 'opens' || change === 'stays-open';
  const gate = gateShut && wasShut ? 'stay held back' : `${gateShut ? 'are held back' : 'can go on'} ${when}`;
  const ending = isOpen ? [] : account.letIn.filter((role) => !letIn.includes(role));
  const failing = enforcement.flatMap(({ enforcer, status }) => (status === 'failed' ? enforcer : []));
  const part = isOpen || change === 'held' ? 'The block' : 'Part of the block';
  return lines(
    brake && { tone: 'warn', text: `${part} would be withheld by ${BRAKES[brake]}.` },
    letIn.length > 0 && { text: `These are let in ${when}:`, readers: letIn },
    letInPartly.length > 0 && { text: `These are let in to some of its tables ${when}:`, readers: letInPartly },
    ending.length > 0 && { tone: 'warn', text: 'These are let in now, and would no longer be:', readers: ending },
    describeChange(view, effect, when),
    change !== 'held' &&
      account.heldBy.length > 0 && {
        text: 'These contracts keep their own hold on its tables:',
        contracts: account.heldBy,
      },
    (isOpen ? gateShut || wasShut : letIn.length > 0) && `Pipelines that ask the gate ${gate}.`,
    failing.length > 0 && { tone: 'bad', text: `That holds only once ${listNames(failing)} works again.` },
  );
}

function describeChange({ account, enforcement, tables }: ContractView, effect: Effect, when: string): Line {
  const place = tables.join(', ') || 'its tables';
  const unnamed = enforcement.flatMap(({ enforcer, readers, withheldBy }) =>
    readers.length > 0 || withheldBy || account.heldBy.length > 0 ? [] : `anyone whom ${enforcer} refuses`,
  );
  const kept = [...new Set([...account.shutOut, ...(account.hiding?.readers ?? []), ...unnamed])];
  const readers = kept.filter((who) => !effect.letIn?.includes(who));
  // Enforcers name logins, so any other name may be a group with some of those in it.
  const groups = effect.letIn?.filter((role) => !kept.includes(role) && !account.letIn.includes(role)) ?? [];
  const unless = groups.length > 0 ? `, unless they belong to ${listNames(groups)}` : '';
  const others = effect.letIn ? 'Everyone else' : 'Everyone';
  switch (effect.change) {
    case 'stays-open':
      return { text: `Readers of ${place} keep their access.` };
    case 'opens':
      if (account.status !== 'rows-hidden') return { text: `These can read ${place} again ${when}:`, readers };
      // A run lifts the filter only when no bad row is left.
      return effect === account.actions.run
        ? { text: `These read ${place} without a filter again ${when}:`, readers }
        : { text: `These get the bad rows of ${place} too, ${when}:`, readers };
    case 'stays-blocked':
      return readers.length > 0
        ? { text: `These stay shut out of ${place}${unless}:`, readers }
        : { text: `${others} who is shut out of ${place} stays so.` };
    case 'blocks':
      return { text: `These lose access to ${place} ${when}:`, asksEnforcers: true };
    case 'blocks-some':
      return { text: `These are shut out of some of ${place} ${when}:`, asksEnforcers: true };
    case 'hides':
      return {
        text: `Readers get all but the bad rows of ${place} ${when}. Wherever a filter would not hold, they are blocked.`,
      };
    case 'stays-hidden':
      return { text: `The bad rows of ${place} stay hidden from ${effect.letIn ? 'everyone else' : 'its readers'}.` };
    case 'held':
      return {
        tone: 'warn',
        text: 'This contract would keep nobody out, but these still keep readers from its tables, or from some rows:',
        contracts: account.heldBy,
      };
  }
}

/** What a resume would do with the blocks that are withheld. */
export function describeResume({ withheld, compete }: BrakesView): Line[] {
  if (withheld.length === 0) return lines('Nobody now, as no block is being withheld. Later trips block again.');
  const room = compete ? ', as far as maxBlocked has room, which is not for all of them' : '';
  const fates = groupBy(withheld, ({ resume }) => {
    if (resume?.brake && !shutsOut(resume)) return 'The blocks of these contracts stay withheld, by maxBlocked:';
    if (resume?.brake) return 'The blocks of these contracts stay partly withheld, by maxBlocked:';
    if (resume?.change === 'hides') return `The bad rows of these contracts are hidden at once${room}:`;
    if (shutsOut(resume)) return `The readers of these contracts lose access at once${room}:`;
    return 'The readers of these contracts are kept out already, and stay so:';
  });
  return [...fates].map(([text, some]) => ({ text, contracts: some.map(({ contract }) => contract) }));
}

export function describeResumed({ withheld }: BrakesView): string {
  const ids = listNames(withheld.map(({ contract }) => contract));
  return `Automatic blocks are applied again.${ids && ` Those of these contracts are still withheld: ${ids}.`}`;
}

/** How access stands after an action. What is about to change is said with it. */
export function describeOutcome({ account }: ContractView): string {
  const { sentence } = describeAccess(account);
  if (account.until?.event !== 'recovery') return `${sentence}.`;
  return account.actions.run?.change === 'opens'
    ? 'Access returns once the re-runs have confirmed that the checks are clear.'
    : `${sentence}. The incident resolves once the re-runs have confirmed that the checks are clear.`;
}

/** What a person should do about the contract. */
export function advise(view: ContractView, now: number): string {
  const { state, file, breachedWindows, account, upstreamHolds, waitsFor } = view;
  if (account.status === 'block-failed' || account.status === 'restore-failed')
    return 'Mend what stops the enforcer; tripline doctor tests it. Tripline keeps trying.';
  if (file === null) return 'Its file is gone. Bring it back, or end any block with tripline release.';
  if (account.cause === 'hand')
    return 'End the block by hand once the data is fit to read, or let it expire. An allow does not end it.';
  if (account.until?.event === 'release')
    return 'It has no checks to run. Give it some, or end any block with tripline release.';
  if (state === 'healthy' && upstreamHolds.length > 0)
    return `${adviseOnHolds(view)} If its rows are good as they are, clear the hold.`;
  if (state === 'recovering' && upstreamHolds.length > 0) return adviseOnHolds(view);
  if (state === 'recovering') return 'Nothing. The incident resolves by itself if the checks stay clear.';
  if (state === 'tripped' && view.badRecords.length > 0)
    return 'Mend the producer, and then accept the bad records. Nothing can repair them, so they fail until they leave the topic.';
  if (state === 'tripped') {
    const repair =
      breachedWindows.length > 0 ? 'Repair the data, or accept the change if it is real.' : 'Repair the data.';
    const returns = account.status === 'rows-hidden' ? 'The filter is lifted' : 'Access returns';
    const outcome = account.actions.run?.change === 'opens' ? returns : 'The incident resolves';
    const isOpen = account.status === 'withheld' || account.status === 'partly-withheld';
    const meanwhile = isOpen ? ' To keep readers out meanwhile, block it by hand.' : '';
    return `${repair} ${outcome} by itself once the checks pass.${meanwhile}`;
  }
  if (account.heldBy.length > 0) return 'See to the contract that holds its tables.';
  if (account.status === 'gate-shut-by-another') return 'See to the contract that has shut the gate.';
  if (view.checks.fail > 0) return 'Look at the failure. The contract trips if it repeats.';
  if (view.overdue)
    return 'Look for a query that hangs, or a worker that is stuck. Until the checks run, bad data would go unseen.';
  if (waitsFor.length > 0)
    return `See to ${waitsFor.join(', ')}. Its block has stopped a view that these checks read, and they resume with the restore.`;
  if (view.blind) return 'Mend what stops the checks. Until they run, bad data would go unseen.';
  if (account.lost.length > 0) return 'Decide whether the readers who were lost should have access.';
  if (view.problem !== null) return 'Mend its file. Until then, the last good version runs.';
  if (isPastSunset(view, now)) return 'Move its readers to another table, and then retire it. Or put off its sunset.';
  return 'Wait for the next run, or start one.';
}

export function describeEntry({ message, heldBy }: Pick<EntryView, 'message' | 'heldBy'>): string {
  return heldBy.length > 0 ? `${message} Held by ${heldBy.join(', ')}.` : message;
}
