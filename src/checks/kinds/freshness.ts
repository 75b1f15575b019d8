import { DateTime } from 'luxon';
import type { Contract, FreshnessSla } from '../../contract/model.ts';
import { formatDuration, HOUR, MINUTE, SECOND } from '../../time/duration.ts';
import type { Value } from '../../warehouse/dialect.ts';
import { type Field, fieldOf, misfit } from '../field.ts';
import { type Context, type Draft, type Kind, Skipped, type Verdict } from '../kind.ts';
import { siteNamed } from '../site.ts';
import { timesOf, wallClock, zoneOf } from '../times.ts';

/** How far ahead of our clock a writer's may be. A later time is a fault in its row, and proves nothing. */
const CLOCK_SKEW = 5 * MINUTE;

export const freshness: Kind = {
  names: ['freshness'],
  ofContract: (contract) => contract.slas.flatMap((sla) => (sla.type === 'freshness' ? [draft(contract, sla)] : [])),
};

function draft(contract: Contract, sla: FreshnessSla): Draft {
  const { id: ownId, object, column, maxAge, schedule, line } = sla;
  return {
    id: `${object}.${column}.freshness`,
    ownId,
    kind: 'freshness',
    clause: 'sla',
    object,
    column,
    expected: `at most ${formatDuration(maxAge)} old`,
    definition: maxAge,
    schedule,
    line,
    async run(context) {
      const owner = contract.objects.find(({ name }) => name === object);
      if (!owner) throw new Skipped(`The contract declares no object ${object}.`);
      return judgeAge(context, await fieldOf(context, siteNamed(owner, column)), maxAge);
    },
  };
}

async function judgeAge(context: Context, field: Field, maxAge: number): Promise<Verdict> {
  if (field.within.length > 0) throw new Skipped('Tripline does not measure freshness inside an array or map.');
  const times = await Promise.all(timesOf(field, false).map((reading) => newest(context, field, reading)));
  const age = Math.max(0, context.now.getTime() - Math.max(...times.flat()));
  const verdict = Number.isFinite(age)
    ? ({ value: age / SECOND, unit: 'seconds', message: `The newest row is ${formatDuration(age)} old` } as const)
    : { message: 'No row has a time that is not in the future' };
  if (age <= maxAge) return { outcome: 'met', ...verdict };

  const lag = (await context.session.lag?.()) ?? 0;
  if (lag === Infinity || age - lag <= maxAge) {
    const behind =
      lag === Infinity ? 'is cut off from its primary' : `may be ${formatDuration(lag)} behind its primary`;
    throw new Error(`${verdict.message}, but this replica ${behind}.`);
  }
  return { outcome: 'missed', ...verdict };
}

/** The latest instants, in milliseconds, that the rows reach without lying in the future. */
async function newest({ now, contract }: Context, field: Field, reading: Value): Promise<number[]> {
  const { dialect, source } = field;
  const { family } = reading.type;
  if (family !== 'date' && family !== 'timestamp' && family !== 'timestamptz')
    throw misfit(field, reading.type, 'holds no date');
  const dateZone = field.site.property.options.defaultTimezone ?? contract.settings.timezone;
  const zone = { date: dateZone, timestamp: zoneOf(field), timestamptz: 'UTC' }[family];
  const limit = DateTime.fromMillis(now.getTime() + CLOCK_SKEW, { zone, locale: 'en' });

  // Alone and with a plain bound, max() is one probe of an index. So zones are converted here and not in the query.
  const latestUpTo = async (bound: string): Promise<DateTime[]> => {
    const past = `${reading.sql} <= ${dialect.timeLiteral(bound, family)} AND ${dialect.isFinite(reading.sql)}`;
    const [[seconds] = []] = await source.query(`SELECT ${dialect.epoch(`max(${reading.sql})`)} ${source.from(past)}`);
    if (seconds === null || seconds === undefined) return [];
    const nominal = DateTime.fromMillis(Math.round(Number(seconds) * SECOND), { zone: 'UTC', locale: 'en' });
    return [nominal.setZone(zone, { keepLocalTime: true })];
  };

  if (family === 'timestamptz') return (await latestUpTo(`${wallClock(limit)}+00`)).map((time) => time.toMillis());
  if (family === 'date') {
    return (await latestUpTo(wallClock(limit).slice(0, 10))).map((day) =>
      day.plus({ days: 1 }).startOf('day').toMillis(),
    );
  }
  // When the clocks have just gone back, the hour before showed later times than they do now.
  const earlier = limit.minus(HOUR);
  const bounds = earlier.offset > limit.offset ? [limit, limit.toUTC(earlier.offset)] : [limit];
  const found = await Promise.all(bounds.map((bound) => latestUpTo(wallClock(bound))));
  const instants = found.flat().flatMap((time) => time.getPossibleOffsets().map((each) => each.toMillis()));
  return instants.filter((instant) => instant <= limit.toMillis());
}
