import type { CheckResult } from '../src/checks/result.ts';
import type { AccessAccount } from '../src/loop/views.ts';
import type { Flight } from './flights.ts';
import { read, show, waitFor, type Stage } from './stage.ts';
import { count, paint, say } from './terminal.ts';

const KILOMETRES_PER_MILE = 1.609;
const STATUS = 'SELECT table_name, state, checks FROM tripline.status';

const secondsIntoDay = (time: Date): number => (time.getTime() / 1000) % 86_400;

interface Scene {
  title: string;
  play: (stage: Stage) => Promise<void>;
}

/** Each scene waits for the daemon or the warehouse, and prints what they say. None tells the daemon anything. */
export const STORY: Scene[] = [
  { title: 'A healthy run', play: healthyRun },
  badLoad('with every destination in lower case', (flight) => ({
    ...flight,
    destination: flight.destination?.toLowerCase() ?? null,
  })),
  { title: 'The breaker trips', play: trip },
  { title: 'Readers are blocked', play: block },
  { title: 'The repair', play: repair },
  { title: 'Access returns by itself', play: restore },
  badLoad(
    "with the time of day in place of one airport's delays",
    (flight) => (flight.destination === 'SFO' ? { ...flight, delay: secondsIntoDay(flight.departed_at) } : flight),
    'A load with only a few bad rows',
  ),
  { title: 'Only the bad rows are hidden', play: inTurn(trip, hide) },
  { title: 'The cause is named', play: cause },
  { title: 'Repaired and restored', play: inTurn(repair, restore) },
  badLoad(
    'with distances in kilometres: every value is still within its bounds',
    (flight) => ({ ...flight, distance: Math.round(flight.distance * KILOMETRES_PER_MILE) }),
    'A bad load that breaks no rule on any row',
  ),
  { title: 'Only the distribution shows it, and the whole day is hidden', play: inTurn(trip, hide) },
  { title: 'Repaired and restored', play: inTurn(repair, restore) },
];

async function healthyRun(stage: Stage): Promise<void> {
  const results = await waitFor(stage, 'a run in which every check passes', stage.daemon.results, allPass);
  const clauses = ['schema', 'semantics', 'sla']
    .map((clause) => ({ clause, checks: results.filter((result) => result.clause === clause).length }))
    .filter(({ checks }) => checks > 0)
    .map(({ clause, checks }) => `${clause}: ${checks}`);
  say('good', `All ${results.length} checks pass ${paint('dim', `(${clauses.join(', ')})`)}`);
  show(await read(stage, 'analyst'));
}

function badLoad(fault: string, spoil: (flight: Flight) => Flight, title = 'A bad load'): Scene {
  return {
    title,
    async play(stage) {
      say('plain', `The producer reloads yesterday's ${await loadYesterday(stage, spoil)} flights`, fault);
    },
  };
}

function inTurn(...plays: Scene['play'][]): Scene['play'] {
  return async (stage) => {
    for (const play of plays) await play(stage);
  };
}

async function trip(stage: Stage): Promise<void> {
  await waitFor(stage, 'the trip', stage.daemon.status, ({ state }) => state === 'tripped');
  for (const { status, object, column, expected, message } of await stage.daemon.results()) {
    if (status !== 'fail') continue;
    const name = [object, column].filter(Boolean).join('.');
    say('bad', name, `${paint('dim', 'expected')}  ${expected}`, `${paint('dim', 'actual')}    ${message}`);
  }
  say('bad', `A second run agrees, and the contract is ${paint(['red', 'bold'], 'tripped')}`);
}

async function enforced(stage: Stage, wanted: AccessAccount['status']): Promise<void> {
  const { enforcement } = await waitFor(
    stage,
    "the enforcer's report",
    stage.daemon.status,
    ({ account }) => account.status === wanted,
  );
  for (const { enforcer, status, detail } of enforcement)
    say('plain', `The ${enforcer} enforcer reports: ${status}`, paint('dim', detail));
}

async function block(stage: Stage): Promise<void> {
  await enforced(stage, 'blocked');
  show(await read(stage, 'analyst'));
  show(await read(stage, 'producer'));
}

async function hide(stage: Stage): Promise<void> {
  await enforced(stage, 'rows-hidden');
  const yesterday = `departed_at::date = '${stage.start.minus({ days: 1 }).toISODate() ?? ''}'`;
  show(await read(stage, 'analyst', yesterday));
  show(await read(stage, 'producer', yesterday));
  show(await read(stage, 'analyst'));
  const [notice = {}] = await stage.warehouse.query('analyst', STATUS);
  say('plain', `The analyst asks why: ${paint('cyan', STATUS)}`, Object.values(notice).join(' | '));
}

async function cause(stage: Stage): Promise<void> {
  const results = await waitFor(stage, 'the cause', stage.daemon.results, (all) => all.some(({ cause }) => cause));
  for (const { cause } of results) {
    if (cause) say('plain', cause.summary, `${paint('dim', 'its rows')}  ${paint('cyan', cause.where)}`);
  }
}

async function repair(stage: Stage): Promise<void> {
  say('plain', `The producer loads yesterday's ${await loadYesterday(stage)} flights again, correctly`);
  const results = await waitFor(stage, 'the checks to pass', stage.daemon.results, allPass);
  say('good', `All ${results.length} checks pass, and must do so once more`);
}

async function restore(stage: Stage): Promise<void> {
  await waitFor(
    stage,
    'the restore',
    stage.daemon.status,
    ({ state, account }) => state === 'healthy' && account.status === 'open',
  );
  say('good', `The contract is ${paint(['green', 'bold'], 'healthy')}`);
  show(await read(stage, 'analyst'));
}

function allPass(results: CheckResult[]): boolean {
  return results.length > 0 && results.every(({ status }) => status === 'pass');
}

async function loadYesterday({ load, start }: Stage, spoil?: (flight: Flight) => Flight): Promise<string> {
  const today = start.startOf('day');
  return count(await load(today.minus({ days: 1 }), today, spoil));
}
