import { SECOND } from '../time/duration.ts';
import type { Address } from './address.ts';
import { Cluster } from './cluster.ts';
import type { Driver } from './driver.ts';
import { explain, hasCode } from './errors.ts';

/** A member that is not heard from for this long loses its partitions. */
const SESSION = 10 * SECOND;
/** How long the others wait for a member to finish its batch, before they share the partitions without it. */
const REBALANCE = 30 * SECOND;
const HEARTBEAT = SECOND;

/** The errors by which a member learns that the group has moved on. It only has to join again. */
export const isDisplaced = (error: unknown): boolean =>
  hasCode(error, 'REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'MEMBER_ID_REQUIRED');

/** A member's share for one generation of its group. A broker refuses offsets that come with an older one. */
export interface Share {
  group: string;
  member: string;
  generation: number;
  partitions: number[];
}

/** One member of a consumer group that reads one topic. */
export class Member {
  readonly #cluster: Cluster;
  readonly #group: string;
  readonly #topic: string;
  #id = '';
  #share: Share | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(address: Address, group: string, topic: string) {
    this.#cluster = new Cluster(address, REBALANCE + SESSION);
    this.#group = group;
    this.#topic = topic;
  }

  /** False once the group has begun to share its partitions anew. */
  holds(share: Share): boolean {
    return this.#share === share;
  }

  /** `partitions` is how many the topic has. A member that brings a new count has the group share them anew. */
  async join(partitions: number, signal: AbortSignal): Promise<Share> {
    this.#lose();
    for (;;) {
      try {
        const doing = `join the group ${this.#group}`;
        this.#share = await this.#cluster.attempt(doing, (driver) => this.#join(driver, partitions), signal);
        this.#beat(this.#share);
        return this.#share;
      } catch (error) {
        if (hasCode(error, 'UNKNOWN_MEMBER_ID')) this.#id = '';
        if (!isDisplaced(error)) throw error;
      }
    }
  }

  async #join(driver: Driver, count: number): Promise<Share> {
    const [group, topic] = [this.#group, this.#topic];
    const connection = await this.#cluster.coordinator('group', group);
    // Members that read another topic, as during a change of the config, find no protocol in common and are refused.
    const protocols = [{ name: `tripline:${topic}`, metadata: subscription(driver, topic, count) }];
    const joined = await driver.joinGroupV5.api
      .async(connection, group, SESSION, REBALANCE, this.#id, null, 'consumer', protocols)
      .catch((error: unknown) => {
        if (hasCode(explain(error, ''), 'MEMBER_ID_REQUIRED'))
          this.#id = (error as { response: { memberId: string } }).response.memberId;
        throw error;
      });
    const { generationId: generation, memberId: member, members } = joined;
    this.#id = member;

    // Only the leader is told of the members. The count is the last thing in a subscription.
    const most = Math.max(0, ...members.map(({ metadata }) => metadata.readInt32BE(metadata.length - 4)));
    const all = [...Array(most).keys()];
    const shares = members.map(({ memberId }, at) => {
      const own = all.filter((partition) => partition % members.length === at);
      return { memberId, assignment: assignment(driver, topic, own) };
    });
    const synced = await driver.syncGroupV3.api.async(connection, group, generation, member, null, null, null, shares);
    return { group, member, generation, partitions: partitionsIn(driver, synced.assignment) };
  }

  #beat(share: Share): void {
    const { group, generation, member } = share;
    const beat = (): Promise<unknown> =>
      this.#cluster.attempt('keep a member in its group', async ({ heartbeatV3 }) =>
        heartbeatV3.api.async(await this.#cluster.coordinator('group', group), group, generation, member, null),
      );
    this.#heartbeat = setTimeout(() => {
      beat().then(
        () => this.holds(share) && this.#beat(share),
        () => this.holds(share) && this.#lose(),
      );
    }, HEARTBEAT);
  }

  #lose(): void {
    clearTimeout(this.#heartbeat);
    this.#share = undefined;
  }

  /** Hands its partitions over at once if a broker can be told, and otherwise when its session ends. */
  async leave(): Promise<void> {
    this.#lose();
    const [group, members] = [this.#group, [{ memberId: this.#id }]];
    if (this.#id !== '') {
      await this.#cluster
        .attempt(
          'leave the group',
          async ({ leaveGroupV2 }) =>
            leaveGroupV2.api.async(await this.#cluster.coordinator('group', group), group, members),
          AbortSignal.timeout(2 * SECOND),
        )
        .catch(() => undefined);
    }
    this.#cluster.close();
  }
}

// These are in the form that Kafka's own consumers use, so that the usual tools show the group's members and its lag.

function subscription({ Writer }: Driver, topic: string, count: number): Buffer {
  return Writer.create().appendInt16(0).appendInt32(1).appendString(topic, false).appendInt32(4).appendInt32(count)
    .buffer;
}

function assignment({ Writer }: Driver, topic: string, partitions: number[]): Buffer {
  const writer = Writer.create().appendInt16(0).appendInt32(1).appendString(topic, false);
  return writer.appendArray(partitions, (_, each) => writer.appendInt32(each), false, false).appendInt32(-1).buffer;
}

function partitionsIn({ Reader }: Driver, assigned: Buffer): number[] {
  if (assigned.length === 0) return [];
  const reader = Reader.from(assigned).skip(6);
  reader.readString(false);
  return reader.readArray(() => reader.readInt32(), false, false);
}
