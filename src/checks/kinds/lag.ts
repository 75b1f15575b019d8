import Big from 'big.js';
import type { Lag } from '../../contract/model.ts';
import { formatPercent, quantity } from '../../text/words.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../time/duration.ts';
import { windowsBetween } from '../../time/window.ts';
import { promisesOf } from '../drafts.ts';
import { misfit } from '../field.ts';
import type { CheckDraft, Context, Kind, Verdict } from '../kind.ts';
import { someRows } from '../rows.ts';
import { CLOCK_SKEW, inZone, ruleOutReplica, Timeline } from '../timeline.ts';

/** "99.9% of rows land within 15 minutes." */
export const lag: Kind = {
  names: ['lag'],
  ofContract: (contract) =>
    promisesOf(contract, 'lag').map(({ terms, path, draft }): CheckDraft => {
      const { from, to, within, share, window } = terms;
      const expected = `${to} within ${formatDuration(within)} of ${from} for ${share}% of rows over ${formatDuration(window)}`;
      return {
        ...draft({ column: to, expected }),
        since: ({ now }) => now.getTime() - window - within,
        run: async (context) =>
          judge(context, await Timeline.of(context, path(from)), await Timeline.of(context, path(to)), terms),
      };
    }),
};

/** SQL for a row's time in seconds since 1970. The two differ in an hour that the clocks repeat. */
interface Instant {
  earliest: string;
  latest: string;
}

function withClock({ readings }: Timeline): Timeline['readings'] {
  return readings.filter(({ family }) => family !== 'date');
}

/** Offsets are exact from `first` to `last`. A row's time beyond those is too far off for an hour to matter. */
function instantOf(timeline: Timeline, first: number, last: number): Instant {
  const { field } = timeline;
  const { dialect } = field;
  const timed = withClock(timeline);
  if (timed.length === 0) throw misfit(field, field.value.type, 'holds no time of day');
  const read = (switchAt: (before: number, after: number) => number): string => {
    const each = timed.map(({ sql, zone }) => {
      const wall = dialect.epoch(sql);
      const steps = zone === 'UTC' ? [] : windowsBetween({ size: 30 * MINUTE, timezone: zone }, first, last);
      let offset = inZone(first, zone).offset * MINUTE;
      const changes = steps.flatMap((step) => {
        const before = offset;
        offset = step.wall - step.start;
        if (offset === before) return [];
        return `WHEN ${wall} < ${(step.start + switchAt(before, offset)) / SECOND} THEN ${before / SECOND}`;
      });
      const shift = changes.length > 0 ? `CASE ${changes.join(' ')} ELSE ${offset / SECOND} END` : offset / SECOND;
      return `CASE WHEN ${dialect.isFinite(sql)} THEN ${wall} - (${shift}) END`;
    });
    return `coalesce(${each.join(', ')}, NULL)`;
  };
  return { earliest: read(Math.max), latest: read(Math.min) };
}

/** Of the lags that two times could mean, the shortest that does not run backwards. */
function leastLag(start: Instant, end: Instant): string {
  const shortest = `${end.earliest} - ${start.latest}`;
  if (start.earliest === start.latest && end.earliest === end.latest) return shortest;
  const between = `least(${end.earliest} - ${start.earliest}, ${end.latest} - ${start.latest})`;
  const forwards = [shortest, between].map((lag) => `WHEN ${lag} >= ${-CLOCK_SKEW / SECOND} THEN ${lag}`);
  return `CASE ${forwards.join(' ')} ELSE ${end.latest} - ${start.earliest} END`;
}

async function judge(context: Context, from: Timeline, to: Timeline, terms: Lag): Promise<Verdict> {
  const { within, share, window } = terms;
  const { source, dialect } = to.field;
  const now = context.now.getTime();
  const behind = (await context.session.lag?.()) ?? 0;
  // A row that a replica shows as waiting may have landed on its primary.
  const due = now - within - (behind === Infinity ? 0 : behind);
  const reach = [due - window - DAY, now + DAY] as const;
  const [start, end] = [instantOf(from, ...reach), instantOf(to, ...reach)];

  // A row counts from when it lands, however old it is, or from when it should have. The first condition of each pair
  // is one that an index can answer, and is wide enough for a change of the clocks.
  const during = (timeline: Timeline, { earliest, latest }: Instant, first: number, last: number): string =>
    `${timeline.between(inZone(first - HOUR, 'UTC'), inZone(last + HOUR, 'UTC'))} AND ${latest} >= ${first / SECOND} AND ${earliest} < ${last / SECOND}`;
  const landed = during(to, end, now - window, now + CLOCK_SKEW);
  const notYet = `coalesce(${end.earliest} >= ${(now + CLOCK_SKEW) / SECOND}, true)`;
  const overdue = `${during(from, start, due - window, due)} AND ${start.latest} < ${due / SECOND} AND ${notYet}`;
  const slow = `${landed} AND ${leastLag(start, end)} > ${within / SECOND}`;
  const unclear = `${landed} AND coalesce(${start.earliest} - ${end.latest} > ${CLOCK_SKEW / SECOND}, true)`;
  const condition = source.condition(`${slow} OR ${overdue}`, [terms.from, terms.to], 'the clock');

  const counts = [overdue, slow, unclear].map((each) => dialect.countIf(each));
  const [row = []] = await source.query(
    `SELECT count(*), ${counts.join(', ')} ${source.from(`${landed} OR ${overdue}`)}`,
  );
  const [all = 0, waiting = 0, slowRows = 0, unknown = 0] = row.map(Number);
  const [rows, late] = [all - unknown, waiting + slowRows];

  if (all === 0) await Promise.all([from, to].map((each) => each.requireReadable(withClock(each))));

  const period = `In the last ${formatDuration(window)}`;
  const limits = { low: Number(share), high: 100 };
  const lacking = `${quantity(unknown, 'row')} had no ${terms.from}, or one after ${terms.to}`;
  if (all === 0)
    return { outcome: 'met', message: `${period}, no row landed or fell due`, rows, failingRows: 0, limits, condition };
  if (rows === 0) throw new Error(`${period}, no lag could be measured: ${lacking}.`);

  const value = (100 * (rows - late)) / rows;
  const message = [
    `${period}, ${someRows(late, rows, `are over ${formatDuration(within)} late`)} (${formatPercent(value)} on time)`,
    waiting > 0 && `${terms.to} is still to come for ${quantity(waiting, 'row')} of those`,
    unknown > 0 && `left out, ${lacking}`,
  ];
  const found = {
    value,
    unit: 'percent',
    rows,
    failingRows: late,
    limits,
    condition,
    message: message.filter(Boolean).join('; '),
  } as const;
  const keptAmong = (total: number): boolean => new Big(rows - late).times(100).gte(new Big(share).times(total));
  if (keptAmong(rows)) return { outcome: keptAmong(all) ? 'met' : 'doubtful', ...found };
  if (waiting > 0) ruleOutReplica(behind, found.message, () => false);
  return { outcome: 'missed', ...found, ...(await source.evidence(condition)) };
}
