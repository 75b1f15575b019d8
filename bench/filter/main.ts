/** Compares a filter with a plain copy through the same client, on a broker of its own. It fails if a target is missed. */
import { fork } from 'node:child_process';
import { on, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { kafkaPeer } from '../../test/support/kafka-peer.ts';
import { startKafka } from '../../test/support/kafka-server.ts';

const { values } = parseArgs({
  options: { records: { type: 'string', default: '200000' }, seconds: { type: 'string', default: '30' } },
});
const RECORDS = Number(values.records);
const PARTITIONS = 4;
const [RATE, SECONDS] = [1000, Number(values.seconds)];

const running = process.env.TRIPLINE_TEST_KAFKA;
const server = running ? undefined : await startKafka();
const kafka = kafkaPeer(server?.facts ?? JSON.parse(readFileSync(running, 'utf8')));
const made = [];
const topic = async () => {
  made.push(await kafka.createTopic({ partitions: PARTITIONS }));
  return made.at(-1);
};

/** About 200 bytes. One in 101 is bad. */
const order = (id) => ({
  partition: id % PARTITIONS,
  key: `c-${id % 5000}`,
  headers: { source: 'shop' },
  value: JSON.stringify({
    ...{
      id,
      customer: `c-${id % 5000}`,
      email: `customer${id % 5000}@example.com`,
      status: ['new', 'paid', 'sent'][id % 3],
    },
    ...{ amount: id % 101 === 0 ? -1 : (id % 99_999) / 100, at: new Date(1.7e12 + id * 1000).toISOString() },
    note: 'Leave it with a neighbour if nobody is at home.',
  }),
});

async function backlog(count) {
  const from = await topic();
  await kafka.using(kafka.as().producer(), async (producer) => {
    for (let first = 0; first < count; first += 2000) {
      const messages = Array.from({ length: Math.min(2000, count - first) }, (_, at) => order(first + at));
      await producer.send({ topic: from, messages });
    }
  });
  return from;
}

/** `work` gets the clean topic, and a function that waits until so many records are done and gives what they cost. */
async function withWorker(mode, from, work) {
  const job = { url: kafka.url(), mode, from, to: await topic(), deadLetters: await topic() };
  const child = fork(new URL('worker.ts', import.meta.url), [JSON.stringify(job)]);
  const reports = on(child, 'message', { close: ['exit'] });
  try {
    return await work(job.to, async (count) => {
      for await (const [report] of reports) if (report.judged >= count) return report;
      throw new Error('The worker has ended.');
    });
  } finally {
    if (child.kill('SIGKILL')) await once(child, 'exit');
  }
}

const drain = (mode, from, count) => withWorker(mode, from, (_, done) => done(count));

/** From a record's timestamp until a second client has it, in milliseconds. */
async function delays(from, to) {
  const found = [];
  const consumer = kafka.as().consumer({ groupId: kafka.unique('bench'), maxWaitTimeInMs: 100 });
  await kafka.using(consumer, async () => {
    await consumer.subscribe({ topic: to, fromBeginning: true });
    const eachBatch = async ({ batch }) =>
      void found.push(...batch.messages.map(({ timestamp }) => Date.now() - timestamp));
    await consumer.run({ autoCommit: false, eachBatch });
    const start = performance.now();
    await kafka.using(kafka.as().producer(), async (producer) => {
      for (let first = 0; first < RATE * SECONDS; first += RATE / 50) {
        await sleep(Math.max(0, start + (1000 * first) / RATE - performance.now()));
        await producer.send({ topic: from, messages: Array.from({ length: RATE / 50 }, (_, at) => order(first + at)) });
      }
    });
    const good = RATE * SECONDS - Math.ceil((RATE * SECONDS) / 101);
    for (const deadline = performance.now() + 60_000; found.length < good; await sleep(50))
      if (performance.now() > deadline) throw new Error(`Only ${found.length} of ${good} records came through.`);
  });
  return found.sort((a, b) => a - b);
}

try {
  const [small, large] = [await backlog(RECORDS), await backlog(10 * RECORDS)];
  const runs = {
    copy: await drain('copy', small, RECORDS),
    filter: await drain('filter', small, RECORDS),
    'copy, 10x': await drain('copy', large, 10 * RECORDS),
    'filter, 10x': await drain('filter', large, 10 * RECORDS),
  };
  const row = ({ judged, wall, cpu, megabytes }) => ({
    records: judged,
    'a second': Math.round(judged / wall),
    'a CPU second': Math.round(judged / cpu),
    'peak MB': Math.round(megabytes),
  });
  console.table(Object.fromEntries(Object.entries(runs).map(([name, run]) => [name, row(run)])));

  const live = await topic();
  const late = await withWorker('filter', live, (to, done) => done(0).then(() => delays(live, to)));
  const at = (share) => late[Math.floor(share * (late.length - 1))];
  const [copy, filter] = [runs['copy, 10x'], runs['filter, 10x']];
  const targets = [
    ["The filter's share of the copy's speed", copy.wall / filter.wall, (ratio) => ratio >= 0.5],
    ['The same by CPU time', copy.cpu / filter.cpu, (ratio) => ratio >= 0.5],
    [`Seconds from producer to consumer at ${RATE} a second, p50`, at(0.5) / 1000, () => true],
    ['The same, p99', at(0.99) / 1000, (seconds) => seconds < 1],
    [
      'Peak memory at ten times the backlog, as a ratio',
      filter.megabytes / runs.filter.megabytes,
      (ratio) => ratio < 1.25,
    ],
  ];
  for (const [name, value, isMet] of targets) {
    console.log(`${name}: ${value.toFixed(2)}${isMet(value) ? '' : ' (MISSED)'}`);
    if (!isMet(value)) process.exitCode = 1;
  }
} finally {
  await (server ? server.remove() : kafka.admin((admin) => admin.deleteTopics({ topics: made })));
}
