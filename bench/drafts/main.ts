/**
 * How far drafts can be trusted. `nights` follows drafts of nightly tables through their next loads, and `months` counts
 * how often a draft from three months of real data trips on the months that follow. With no argument, both run.
 */
import { groupBy } from '../../src/text/lists.ts';
import { HOUR } from '../../src/time/duration.ts';
import { replayNights, type Night } from './nightly.ts';
import { replayDraft } from './replay.ts';

const FLIGHTS = "FROM '{data}/flights-3m.parquet'";
const AIRPORTS = ['LAX', 'ORD', 'ATL', 'DFW', 'DEN', 'SEA', 'BOS', 'MIA', 'AUS', 'BOI'];
const TABLES = {
  flights: FLIGHTS,
  ...Object.fromEntries(AIRPORTS.map((code) => [`flights from ${code}`, `${FLIGHTS} WHERE origin = '${code}'`])),
  weather: "FROM '{data}/weather.csv'",
  'hourly weather': "FROM '{data}/seattle-weather-hourly-normals.csv'",
  'S&P 500': "FROM '{data}/sp500-2000.csv'",
  'bird strikes': `SELECT * RENAME ("Flight Date" AS date) FROM '{data}/birdstrikes.csv'`,
  'bird migration': "FROM '{data}/bird-migration.csv'",
  football: "FROM '{data}/football.json'",
  commits: "SELECT time AS date, count FROM '{data}/github.csv'",
};
const MOST_PERCENT = 1;

async function months(): Promise<void> {
  const report: Record<string, object> = {};
  for (const [name, select] of Object.entries(TABLES)) {
    const { rows, days, tripped, causes } = await replayDraft(select);
    const percent = (100 * tripped) / days;
    report[name] = { rows, days, tripped, percent: Number(percent.toFixed(1)), causes: causes.join(', ') };
    if (name === 'flights' && percent > MOST_PERCENT) process.exitCode = 1;
  }
  console.table(report);
  console.log(`The target is at most ${MOST_PERCENT}% of the days, for the flights.`);
}

async function nights(): Promise<void> {
  const all = await replayNights();
  const groups = [
    ...groupBy(all, ({ shape }) => shape),
    ...groupBy(all, ({ moment }) => moment),
    ['all', all] as const,
  ];
  console.table(Object.fromEntries(groups.map(([name, some]) => [name, summarise(some)])));
  console.log('Hours are the median and the longest of those caught, for the drafts that pass a healthy week.');
  for (const { shape, offset, moment } of all.filter(({ failsInWeek }) => failsInWeek))
    console.log(`Fails in the week: ${shape}, ${offset} hours from UTC, drafted ${moment}.`);
  if (all.some(({ failsBeforeNext }) => failsBeforeNext)) process.exitCode = 1;
}

function summarise(some: Night[]): object {
  const hours = (fault: 'missed' | 'doubled'): string => {
    const sound = some.filter(({ failsInWeek }) => !failsInWeek).map((night) => Math.round(night[fault] / HOUR));
    const caught = sound.filter(Number.isFinite).sort((one, other) => one - other);
    const never = sound.length > caught.length ? `, ${sound.length - caught.length} never` : '';
    return `${caught[Math.floor(caught.length / 2)] ?? '-'} / ${caught.at(-1) ?? '-'}${never}`;
  };
  return {
    drafts: some.length,
    'fail before the next load': some.filter(({ failsBeforeNext }) => failsBeforeNext).length,
    'in the week': some.filter(({ failsInWeek }) => failsInWeek).length,
    'hours that a missed load passes': hours('missed'),
    'a doubled one': hours('doubled'),
  };
}

const [part] = process.argv.slice(2);
if (part !== 'months') await nights();
if (part !== 'nights') await months();
