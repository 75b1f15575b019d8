import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { FilterBinding } from '../../config/filters.ts';
import { KafkaClient, type Fetched, type Position } from '../../kafka/client.ts';
import { isDisplaced, Member, type Share } from '../../kafka/group.ts';
import type { KafkaRecord } from '../../kafka/records.ts';
import { isFenced, Transactions } from '../../kafka/transactions.ts';
import { SECOND } from '../../time/duration.ts';
import type { Rules } from './rules.ts';
import type { FilterState, Stop } from './state.ts';
import { fromNote, newTally, setAside, sort, toNote, type Fault, type Sorted, type Tally } from './tally.ts';
import { groupOf, lookAtTopics, outputsOf, PATIENCE, withKeyless, type Topics } from './topics.ts';

/** A batch has a fixed cost, so a filter that keeps up lets records gather for this long. */
const PACE = 200;
const LOOK_EVERY = 5 * SECOND;
const RETRY_EVERY = 3 * SECOND;
/** A record that stopped a partition is judged again this often, and whenever the orders change. */
const RETRY_STOP_EVERY = 30 * SECOND;
const LONGEST_STOPPING = 5 * SECOND;
/** Being displaced is how a group works, unless it happens this often in a row. */
const MOST_DISPLACED = 3;

/** What a forwarder goes by. */
export interface Orders {
  /** Differs when records might be judged otherwise. */
  edition: string;
  /** How many bad records a window may hold, and whether one more makes forwarding wait. */
  most: number;
  waits: boolean;
  /** Whether records that cannot be judged have waited as long as they can. */
  expiring: boolean;
  state: Pick<FilterState, 'stops' | 'seen'>;
  /** Rejects if the contract gives none. */
  openRules(): Promise<Rules>;
}

/** Where a forwarder gets its orders, and tells what is wrong. None of these rejects. */
export interface Desk {
  /** Undefined until they are known. */
  orders(): Orders | undefined;
  stopped(stop: Stop): Promise<void>;
  failed(error: unknown): Promise<void>;
  succeeded(): Promise<void>;
  now(): number;
}

/** How far one partition has come. */
interface Place {
  offset: number;
  tally: Tally;
  /** It could not go on under these orders. */
  stop?: { at: number; orders: string };
}

/** One generation of the group. */
interface Shift {
  share: Share;
  topics: Topics;
  places: Map<number, Place>;
  transactions: Transactions;
  ahead?: Batch;
}

type Judged = { version: string; faults: Map<KafkaRecord, Fault> } | { error: unknown };

/** Records on their way in. */
interface Batch {
  key: string;
  fetched: Promise<Fetched[]>;
  judged: Promise<Judged>;
}

/** One worker's part of a filter. It keeps nothing: whatever fails, it starts again from the group's offsets. */
export class Forwarder {
  readonly #filter: FilterBinding;
  readonly #desk: Desk;
  readonly #client: KafkaClient;
  readonly #stopping = new AbortController();
  readonly #ended: Promise<void>;
  #rules: { edition: string; rules: Rules } | undefined;
  /** Batches are judged one at a time. */
  #judging = Promise.resolve();
  #displaced = 0;

  constructor(filter: FilterBinding, desk: Desk) {
    this.#filter = filter;
    this.#desk = desk;
    this.#client = new KafkaClient(filter.address, PATIENCE);
    this.#ended = this.#run();
  }

  /** Lets the batch in hand finish, if it does so soon. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    const giveUp = setTimeout(() => void this.#close(), LONGEST_STOPPING);
    await this.#ended;
    await this.#judging;
    clearTimeout(giveUp);
    await this.#close();
  }

  async #close(): Promise<void> {
    this.#client.close();
    await this.#dropRules();
  }

  #rest(length: number): Promise<void> {
    return sleep(Math.max(length, 0), undefined, { signal: this.#stopping.signal }).catch(() => undefined);
  }

  #isStopping(): boolean {
    return this.#stopping.signal.aborted;
  }

  async #run(): Promise<void> {
    while (!this.#isStopping() && !this.#desk.orders()) await this.#rest(PACE);
    while (!this.#isStopping()) {
      const member = new Member(this.#filter.address, groupOf(this.#filter), this.#filter.from);
      const failure = await this.#serve(member).catch((error: unknown) => error);
      // A worker that cannot do its part leaves it to the others.
      await member.leave();
      if (!this.#isStopping()) await this.#desk.failed(failure);
      await this.#rest(RETRY_EVERY);
    }
  }

  async #serve(member: Member): Promise<void> {
    const { signal } = this.#stopping;
    while (!this.#isStopping()) {
      try {
        const topics = await lookAtTopics(this.#client, this.#filter, signal);
        const share = await member.join(topics.from.partitions, signal);
        const shift = await this.#begin(share, topics);
        let lookAt = performance.now() + LOOK_EVERY;
        while (member.holds(share) && !this.#isStopping()) {
          await (shift ? this.#turn(shift) : this.#desk.succeeded().then(() => this.#rest(PACE)));
          if (performance.now() < lookAt) continue;
          if (!isDeepStrictEqual(topics, await lookAtTopics(this.#client, this.#filter, signal))) break;
          lookAt = performance.now() + LOOK_EVERY;
        }
      } catch (error) {
        if (!(isDisplaced(error) || isFenced(error)) || ++this.#displaced > MOST_DISPLACED) throw error;
      }
    }
  }

  /**
   * A member writes under the id of its first partition, and takes over those of all its partitions. So each earlier
   * writer is fenced by someone, and its open transaction is aborted at once. One that is slow to learn so is also
   * refused for its generation, when it sends its offsets.
   */
  async #begin(share: Share, topics: Topics): Promise<Shift | undefined> {
    const [client, { from }, { signal }] = [this.#client, this.#filter, this.#stopping];
    const take = (partition: number): Promise<Transactions> =>
      Transactions.open(client.cluster, `${share.group}:${partition}`, signal);
    const [transactions] = await Promise.all(share.partitions.map(take));
    if (!transactions) return undefined;

    const [committed, ranges] = [await client.committed(share.group, from, signal), await client.ranges(from, signal)];
    const seen = this.#desk.orders()?.state.seen;
    const topicId = topics.from.id;
    const placeOf = (partition: number): Place => {
      const found = committed.find((each) => each.partition === partition);
      const tally = (found && fromNote(found.note)) ?? newTally(topicId);
      if (found && tally.topicId === topicId) return { offset: found.offset, tally };
      const known = seen?.topicId === topicId ? seen.partitions[partition] : undefined;
      if (known?.begun) {
        throw new Error(
          `The group ${share.group} has lost its offset in partition ${partition} of ${from}, and starting over would forward records twice. ` +
            `Set it with kafka-consumer-groups --reset-offsets. It was last seen at ${known.offset}.`,
        );
      }
      return { offset: ranges[partition]?.from ?? 0, tally: newTally(topicId) };
    };
    return { share, topics, transactions, places: new Map(share.partitions.map((each) => [each, placeOf(each)])) };
  }

  async #turn(shift: Shift): Promise<void> {
    const began = performance.now();
    const orders = this.#desk.orders();
    if (!orders) return this.#rest(PACE);
    const positions = dueIn(shift.places, orders, began).map(([partition, { offset }]) => ({ partition, offset }));
    const { ahead } = shift;
    const batch = ahead?.key === batchKey(positions, orders) ? ahead : this.#read(positions, orders);
    const fetched = await batch.fetched;
    const isBehind = fetched.some(({ next, end }) => next < end);
    // With a backlog, DuckDB judges the next batch while this one is written. It is dropped if this one stops short.
    shift.ahead = isBehind ? this.#read(after(positions, fetched), orders) : undefined;

    const judged = await batch.judged;
    if ('error' in judged) {
      shift.ahead = undefined;
      if (this.#isStopping()) return;
      await this.#desk.failed(judged.error);
      if (!orders.expiring || fetched.every(({ records }) => records.length === 0)) return this.#rest(RETRY_EVERY);
      const fault = { checks: [], reason: 'The record could not be judged before it would have expired.' };
      return this.#commit(shift, fetched, '', ({ tally }, { records }) => setAside(tally, records, fault));
    }

    const { most, waits, state } = orders;
    const stops: Stop[] = [];
    await this.#commit(shift, fetched, judged.version, (place, { partition, records }) => {
      const waiting = state.stops.some((stop) => stop.partition === partition && stop.offset === place.offset);
      const sorted = sort(place.tally, records, withKeyless(judged.faults, records, shift.topics), {
        most,
        waits,
        waiting,
        now: this.#desk.now(),
      });
      place.stop = sorted.stop && { at: began, orders: keyOf(orders) };
      if (sorted.stop) stops.push(stopOf(sorted.tally, ...sorted.stop));
      return sorted;
    });
    for (const stop of stops) await this.#desk.stopped(stop);
    this.#displaced = 0;
    await this.#desk.succeeded();
    if (!isBehind) await this.#rest(began + PACE - performance.now());
  }

  #read(positions: Position[], orders: Orders): Batch {
    const fetched = this.#client.fetch(this.#filter.from, positions, 0, this.#stopping.signal);
    const judged = Promise.allSettled([fetched, this.#judging]).then(async (): Promise<Judged> => {
      try {
        const records = (await fetched).flatMap((each) => each.records);
        const rules = await this.#rulesFor(orders);
        return { version: rules.version, faults: await rules.judge(records) };
      } catch (error) {
        await this.#dropRules();
        return { error };
      }
    });
    this.#judging = judged.then(() => undefined);
    return { key: batchKey(positions, orders), fetched, judged };
  }

  async #commit(
    { share, topics, places, transactions }: Shift,
    fetched: Fetched[],
    version: string,
    part: (place: Place, fetched: Fetched) => Sorted,
  ): Promise<void> {
    const moves = fetched.flatMap((each) => {
      const { partition, next, lost } = each;
      const place = places.get(partition);
      if (!place) return [];
      const sorted = part(place, each);
      sorted.tally.lost += lost ? lost.to - lost.from : 0;
      const offset = sorted.stop?.[0].offset ?? next;
      return offset === place.offset ? [] : { ...sorted, partition, offset, place };
    });
    if (moves.length === 0) return;

    const good = moves.flatMap((move) => move.good);
    const bad = moves.flatMap((move) => move.bad.map(([record, fault]) => ({ ...fault, record, version })));
    const positions = moves.map(({ partition, offset, tally }) => ({ partition, offset, note: toNote(tally) }));
    const progress = { share, topic: this.#filter.from, positions };
    await transactions.commit(outputsOf(this.#filter, topics, good, bad), progress);
    for (const { partition, offset, tally, place } of moves) {
      // To the back of the line, since a fetch is filled from its front.
      places.delete(partition);
      places.set(partition, { ...place, offset, tally });
    }
  }

  async #rulesFor(orders: Orders): Promise<Rules> {
    if (this.#rules?.edition !== orders.edition) {
      await this.#dropRules();
      this.#rules = { edition: orders.edition, rules: await orders.openRules() };
    }
    return this.#rules.rules;
  }

  async #dropRules(): Promise<void> {
    const held = this.#rules;
    this.#rules = undefined;
    await held?.rules.close().catch(() => undefined);
  }
}

const batchKey = (positions: Position[], { edition }: Orders): string =>
  JSON.stringify([edition, positions.toSorted((a, b) => a.partition - b.partition)]);

/** Those that got nothing come first, since a fetch is filled from its front. */
function after(positions: Position[], fetched: Fetched[]): Position[] {
  const nexts = new Map(fetched.map(({ partition, next }) => [partition, next]));
  const still = positions.filter(({ partition, offset }) => (nexts.get(partition) ?? offset) === offset);
  const moved = positions.filter((position) => !still.includes(position));
  return [...still, ...moved.map(({ partition, offset }) => ({ partition, offset: nexts.get(partition) ?? offset }))];
}

const keyOf = ({ edition, waits }: Orders): string => `${String(waits)} ${edition}`;

/** While any partition waits, on any worker, they all do. Only those that stopped are tried, since they may go on now. */
function dueIn(places: Map<number, Place>, orders: Orders, now: number): [number, Place][] {
  const all = [...places];
  const standing = orders.state.stops.filter(({ partition, offset }) => (places.get(partition)?.offset ?? 0) <= offset);
  if (!orders.waits || (standing.length === 0 && all.every(([, { stop }]) => !stop))) return all;
  return all.filter(([partition, { stop }]) => {
    const isKnown = standing.some((each) => each.partition === partition);
    // One that the store does not have yet is tried sooner, so that it is told again.
    if (stop) return stop.orders !== keyOf(orders) || now - stop.at >= (isKnown ? RETRY_STOP_EVERY : RETRY_EVERY);
    return isKnown;
  });
}

function stopOf({ bad }: Tally, { partition, offset }: KafkaRecord, { checks }: Fault): Stop {
  return { partition, offset, bad: bad.length + 1, checks: checks.slice(0, 5) };
}
