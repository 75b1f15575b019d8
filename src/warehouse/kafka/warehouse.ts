import { brokerLabel, readAddress } from '../../kafka/address.ts';
import { KafkaClient } from '../../kafka/client.ts';
import { Schemas } from '../../kafka/decode/schemas.ts';
import { SchemaError, schemaSettings } from '../../kafka/registry.ts';
import { quantity } from '../../text/words.ts';
import { formatDuration } from '../../time/duration.ts';
import type { DuckDb } from '../duckdb/database.ts';
import { duckdbDialect } from '../duckdb/dialect.ts';
import { timerLength, withDeadline } from '../limits.ts';
import {
  asFindings,
  finding,
  WarehouseError,
  type Finding,
  type TableRef,
  type Warehouse,
  type WarehouseOptions,
} from '../warehouse.ts';
import { kafkaEngine } from './descriptor.ts';
import { load } from './load.ts';
import { recordSession, type Loaded } from './session.ts';
import { startEngine } from './table.ts';
import { kafkaTopics, kafkaVersions } from './topics.ts';

/** A missing schema is no record's fault. */
function orSchemaError(error: unknown): never {
  throw error instanceof SchemaError ? new WarehouseError('query', error.message) : error;
}

/** The topics of a cluster, as tables. Each session decodes a bounded range of them into a DuckDB of its own. */
export function openKafka(url: string, { timeout, last }: WarehouseOptions, base: string): Warehouse {
  const address = readAddress(url, base);
  const client = new KafkaClient(address, { timeout });
  const settings = schemaSettings(address.options, base);
  const schemas = new Schemas(settings);
  const topics = kafkaTopics(client, last);
  const late = `Reading the topic took longer than the limit of ${formatDuration(timeout)}. Raise the timeout, or read less with --last.`;

  function read(engine: DuckDb, { name: topic, values, excerpt: asked }: TableRef): Promise<Loaded | undefined> {
    return withDeadline(timerLength(timeout), new WarehouseError('timeout', late), engine.signal, async (signal) => {
      const look = asked?.look ?? (await topics.look(topic, signal));
      if (!look) return undefined;
      const excerpt = asked ?? (await topics.usual(topic, look, undefined, signal));
      const decoder = await schemas.decoder({ topic, ...values });
      const loaded = await load(engine, excerpt, { client, topic, decoder, signal });
      if (settings.registry) loaded.registered = (object) => schemas.registered(topic, object, values?.format);
      // Records are asked for by the topic's name.
      if ((await client.topic(topic, signal))?.id === look.id) return loaded;
      throw new WarehouseError('query', `The topic ${topic} was deleted while it was being read.`);
    }).catch(orSchemaError);
  }

  async function diagnose(): Promise<Finding[]> {
    const visible = await client.topics();
    const where = address.brokers.map(brokerLabel).join(', ');
    const findings = [finding('ok', `Connected to ${where}. The login sees ${quantity(visible.length, 'topic')}.`)];
    if (!address.loopback && address.tls?.rejectUnauthorized !== true) {
      const fault = address.tls ? "The broker's certificate is not verified." : 'The connection is not encrypted.';
      findings.push(finding('warning', fault));
    }
    return findings;
  }

  return {
    dialect: { ...duckdbDialect, engine: kafkaEngine },
    login: address.login && 'user' in address.login ? address.login.user : undefined,
    versions: kafkaVersions(client),
    topics,
    qualify: ({ name }) => ({ name }),
    async open(signal) {
      const engine = await startEngine(timeout, signal);
      return { ...recordSession(engine, (ref) => read(engine, ref)), close: () => engine.close() };
    },
    diagnose: () => diagnose().catch(asFindings),
    async close() {
      client.close();
      await schemas.close();
    },
  };
}
