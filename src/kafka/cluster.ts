import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection, SASLOptions } from '@platformatic/kafka';
import { brokerLabel, type Address, type Broker } from './address.ts';
import { loadDriver, type Driver } from './driver.ts';
import { explain, hasCode, KafkaError } from './errors.ts';
import { tokens } from './token.ts';

const CONNECT_LIMIT = 10_000;
/** A broker that cannot be reached is tried this often, so that a wrong address is told at once. */
const CONNECTION_TRIES = 3;
/** The newest request that is sent: Metadata 10, which Kafka 2.8 brought, and which has a topic's id. */
const NEEDED = { key: 3, version: 10 };

export interface Topic {
  /** Differs once a topic has been deleted and made again. */
  id: string;
  /** By partition. A partition may be without one for a moment. */
  leaders: (Broker | undefined)[];
}

/**
 * The connections to one cluster's brokers. A broker answers a connection's requests in order, so whoever sends one that
 * waits, such as a fetch at a topic's end, needs a `Cluster` of its own.
 */
export class Cluster {
  readonly address: Address;
  readonly #timeout: number;
  readonly #sasl: SASLOptions | undefined;
  readonly #connections = new Map<string, { connection: Connection; ready: Promise<void> }>();
  readonly #topics = new Map<string, Topic>();
  readonly #coordinators = new Map<string, Broker>();
  readonly #closed = new AbortController();

  /** `timeout` limits each `attempt`, in milliseconds. */
  constructor(address: Address, timeout: number) {
    this.address = address;
    this.#timeout = timeout;
    setMaxListeners(0, this.#closed.signal);
    const { login } = address;
    if (login?.mechanism === 'OAUTHBEARER')
      this.#sasl = { mechanism: login.mechanism, token: tokens(login.token), authBytesValidator: tokenTaken };
    else if (login) this.#sasl = { mechanism: login.mechanism, username: login.user, password: login.password };
  }

  /** Does `work`, and again while it fails for a passing reason. `doing` finishes "Kafka could not". */
  async attempt<T>(doing: string, work: (driver: Driver) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const driver = await loadDriver();
    const deadline = performance.now() + this.#timeout;
    for (let tries = 1; ; tries++) {
      try {
        return await this.#within(deadline, doing, () => work(driver), signal);
      } catch (thrown) {
        const error = explain(thrown, doing);
        if (!hasCode(error, 'CONCURRENT_TRANSACTIONS')) {
          this.#topics.clear();
          this.#coordinators.clear();
        }
        const pause = Math.min(5 * 2 ** tries, 500);
        const spent = error.reason === 'connection' && tries >= CONNECTION_TRIES;
        if (!(error instanceof KafkaError && error.passing) || spent || performance.now() + pause > deadline)
          throw error;
        await sleep(pause);
      }
    }
  }

  #within<T>(deadline: number, doing: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const signals = [this.#closed.signal, ...(signal ? [signal] : [])];
    const stopped = (): Error => new KafkaError('timeout', `Tripline stopped waiting for Kafka to ${doing}.`);
    if (signals.some(({ aborted }) => aborted)) return Promise.reject(stopped());
    return new Promise((resolve, reject) => {
      const stop = (): void => reject(stopped());
      const late = (): void =>
        reject(new KafkaError('timeout', `Kafka did not ${doing} within ${this.#timeout / 1000} seconds.`));
      const timer = setTimeout(late, deadline - performance.now()).unref();
      for (const each of signals) each.addEventListener('abort', stop);
      void work()
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          for (const each of signals) each.removeEventListener('abort', stop);
        });
    });
  }

  async connect(broker: Broker): Promise<Connection> {
    const driver = await loadDriver();
    this.#closed.signal.throwIfAborted();
    const label = brokerLabel(broker);
    let held = this.#connections.get(label);
    if (!held) {
      const connection = new driver.Connection('tripline', {
        connectTimeout: Math.min(CONNECT_LIMIT, this.#timeout),
        requestTimeout: this.#timeout,
        tls: this.address.tls,
        sasl: this.#sasl,
      });
      const drop = (): void => {
        if (this.#connections.get(label)?.connection === connection) this.#connections.delete(label);
        // After the library has given its requests the real cause.
        setImmediate(() => hangUp(connection));
      };
      connection.on('error', drop).on('closing', drop).on('close', drop);
      held = { connection, ready: greet(driver, connection, broker) };
      held.ready.catch(drop);
      this.#connections.set(label, held);
    }
    await held.ready;
    return held.connection;
  }

  /** A connection to any broker that answers, for what each of them knows. */
  async any(): Promise<Connection> {
    const open = [...this.#connections.values()].find(({ connection }) => connection.isConnected());
    return open?.connection ?? Promise.any(this.address.brokers.map((broker) => this.connect(broker)));
  }

  /** As it was last seen, unless `fresh` or a request has failed since. Asking never creates it. */
  async topic(name: string, fresh = false): Promise<Topic> {
    const known = this.#topics.get(name);
    if (known && !fresh) return known;
    const { metadataV10 } = await loadDriver();
    const { brokers, topics } = await metadataV10.api.async(await this.any(), [name], false).catch((error: unknown) => {
      if (!hasCode(explain(error, ''), 'UNKNOWN_TOPIC_OR_PARTITION', 'INVALID_TOPIC_EXCEPTION')) throw error;
      throw new KafkaError('query', `Kafka has no topic ${name}.`, 'UNKNOWN_TOPIC');
    });
    const topic: Topic = { id: topics[0]?.topicId ?? '', leaders: [] };
    for (const { partitionIndex, leaderId } of topics[0]?.partitions ?? [])
      topic.leaders[partitionIndex] = brokers.find(({ nodeId }) => nodeId === leaderId);
    this.#topics.set(name, topic);
    return topic;
  }

  /** Sends each leader its share of `items`, which are about partitions of one topic. */
  async toLeaders<Item extends { partition: number }, Answer>(
    name: string,
    items: Item[],
    send: (connection: Connection, share: Item[]) => Promise<Answer[]>,
  ): Promise<Answer[]> {
    const { leaders } = await this.topic(name);
    const shares = new Map<Broker, Item[]>();
    for (const item of items) {
      const leader = leaders[item.partition];
      const fault = `Partition ${item.partition} of ${name} has no leader.`;
      if (!leader) throw new KafkaError('query', fault, 'LEADER_NOT_AVAILABLE', true);
      shares.set(leader, [...(shares.get(leader) ?? []), item]);
    }
    return (await Promise.all([...shares].map(async ([to, share]) => send(await this.connect(to), share)))).flat();
  }

  async coordinator(of: 'group' | 'transaction', id: string): Promise<Connection> {
    const key = `${of} ${id}`;
    let broker = this.#coordinators.get(key);
    if (!broker) {
      const { findCoordinatorV2 } = await loadDriver();
      [broker] = (await findCoordinatorV2.api.async(await this.any(), of === 'group' ? 0 : 1, [id])).coordinators;
      if (!broker) throw new KafkaError('query', `Kafka names no coordinator for the ${key}.`);
      this.#coordinators.set(key, broker);
    }
    return this.connect(broker);
  }

  /** Whatever is waiting fails at once. */
  close(): void {
    this.#closed.abort();
    for (const { connection } of this.#connections.values()) hangUp(connection);
    this.#connections.clear();
  }
}

async function greet(driver: Driver, connection: Connection, broker: Broker): Promise<void> {
  await connection.connect(broker.host, broker.port);
  const { apiKeys } = await driver.apiVersionsV1.api.async(connection, '', '');
  if (!apiKeys.some(({ apiKey, maxVersion }) => apiKey === NEEDED.key && maxVersion >= NEEDED.version))
    throw new KafkaError('connection', `The broker at ${brokerLabel(broker)} is older than Kafka 2.8.`);
}

/** `close` alone would wait for a silent broker to take what is unsent. */
function hangUp(connection: Connection): void {
  connection.close(() => undefined);
  (connection.socket as Connection['socket'] | undefined)?.destroy();
}

/** A broker refuses a token with no error code, and with its reason in place of an empty answer. */
function tokenTaken(answer: Buffer, done: (error: Error | null, answer?: Buffer) => void): void {
  if (answer.length === 0) done(null, answer);
  else done(new KafkaError('connection', 'Kafka refused the token.', 'SASL_AUTHENTICATION_FAILED'));
}
