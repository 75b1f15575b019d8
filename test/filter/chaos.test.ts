import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { readAddress } from '../../src/kafka/address.ts';
import { KafkaClient } from '../../src/kafka/client.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith, startPostgres, until } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { events, pipeline } from './support.ts';

/** `npm run chaos:filter` runs the full size. */
const KILLS = process.env.CHAOS === 'full' ? 100 : 3;
const PARTITIONS = 4;
const isBad = (id) => id % 41 === 0;

describeWith(['kafka', 'java', 'postgres'], 'a filter whose workers are killed', () => {
  let kafka;
  beforeAll(async () => void (kafka = await sharedKafka()), KAFKA_START);

  it(
    `leaves each record in one topic, once and in order, after ${KILLS} kills`,
    { timeout: (KILLS + 5) * 60_000 },
    async () => {
      const draws = fc.sample(fc.noBias(fc.nat(999)), { seed: Number(process.env.SEED ?? 1), numRuns: 10 * KILLS });
      const store = await startPostgres();
      onTestFinished(() => store.remove());
      const { from, to, deadLetters, config } = await pipeline(kafka, { partitions: PARTITIONS });
      const worker = () => installation({ ...config, store: store.url() }, { 'contracts/events.yaml': events(to) });
      const workers = [await (await worker()).start(), await (await worker()).start()];

      // Each partition's records are numbered from 0. One transaction in ten is aborted, and its records are numbered -1.
      let [sent, isProducing] = [0, true];
      const producing = kafka.using(
        kafka.as().producer({ transactionalId: from, maxInFlightRequests: 1 }),
        async (producer) => {
          for (let round = 1; isProducing; round++) {
            const aborts = round % 10 === 0;
            const messages = Array.from({ length: 10 * PARTITIONS }, (_, at) => {
              const id = aborts ? -1 : sent + Math.floor(at / PARTITIONS);
              return { partition: at % PARTITIONS, value: JSON.stringify({ id, amount: isBad(id) ? -1 : 1 }) };
            });
            const transaction = await producer.transaction();
            await transaction.send({ topic: from, messages });
            await (aborts ? transaction.abort() : transaction.commit());
            if (!aborts) sent += 10;
            await sleep(100);
          }
        },
      );
      onTestFinished(() => void (isProducing = false));

      // A transaction is open for a small part of the time, so the kills wait until one is seen.
      const client = new KafkaClient(readAddress(kafka.url(), '.'), { timeout: 60_000 });
      onTestFinished(() => client.close());
      const endOfClean = (isolation) =>
        client.cluster.attempt('see the end', async ({ listOffsetsV5: { api } }) => {
          const latest = (_, partitionIndex) => ({ partitionIndex, currentLeaderEpoch: -1, timestamp: -1n });
          const asked = [{ name: to, partitions: Array.from({ length: PARTITIONS }, latest) }];
          const { topics } = await api.async(await client.cluster.any(), -1, isolation, asked);
          return topics[0].partitions.reduce((sum, { offset }) => sum + offset, 0n);
        });
      const [written, committed] = [() => endOfClean(0), () => endOfClean(1)];
      for (let kills = 0; kills < KILLS;) {
        const before = await written();
        await until(async () => (await committed()) > before, 'forwarding to go on');
        await sleep(draws.pop());
        while ((await written()) <= (await committed())) await sleep(1);
        // The transaction may be either's, so mostly both die.
        const either = draws.pop() % 2 ? workers.toReversed() : workers;
        const victims = either.slice(0, Math.min(draws.pop() % 4 ? 2 : 1, KILLS - kills));
        await Promise.all(victims.map((victim) => victim.stop('SIGKILL')));
        kills += victims.length;
        await Promise.all(victims.map((victim) => victim.start()));
        // The group has missed the dead once it has two members again.
        const group = async () =>
          (await kafka.admin((admin) => admin.describeGroups([`tripline.filter.${to}`]))).groups[0];
        await expect.poll(group, { interval: 500 }).toMatchObject({ state: 'Stable', members: [{}, {}] });
      }
      isProducing = false;
      await producing;

      const counted = async () => {
        const text = await (await fetch(`${workers[0].url}/metrics`)).text();
        return [...text.matchAll(/^tripline_filter_records_total\S+ (\d+)/gm)].reduce(
          (sum, [, count]) => sum + Number(count),
          0,
        );
      };
      await expect.poll(counted, { timeout: 200_000 }).toBeGreaterThanOrEqual(sent * PARTITIONS);
      const all = Array.from({ length: sent }, (_, id) => id);
      let aborted = 0;
      for (const [topic, wanted] of [
        [to, all.filter((id) => !isBad(id))],
        [deadLetters, all.filter(isBad)],
      ]) {
        const records = await kafka.consume(topic);
        for (let partition = 0; partition < PARTITIONS; partition++) {
          const own = records.filter((record) => record.partition === partition);
          expect(own.map(({ value }) => JSON.parse(value).id)).toEqual(wanted);
          // Between two transactions lies one marker. A wider gap held records that a kill left unfinished.
          if (topic === to) aborted += own.filter(({ offset }, at) => offset - (own[at - 1]?.offset ?? -1) > 3).length;
        }
      }
      expect(await counted()).toBe(sent * PARTITIONS);
      process.stderr.write(`${KILLS} kills, ${sent * PARTITIONS} records, ${aborted} stretches of aborted records.\n`);
      if (KILLS >= 100) expect(aborted).toBeGreaterThan(10);
    },
  );
});
