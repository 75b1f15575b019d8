/**
 * The ledger is kept in ACLs that have no effect: each denies a principal that does not exist a transactional id, whose
 * name is one entry in JSON. So an ACL and the entry that says it is Tripline's are made, and deleted, in one request.
 */
import { z } from 'zod';
import type { Acl } from '../../kafka/acls.ts';
import type { KafkaClient } from '../../kafka/client.ts';
import { parseJson } from '../../text/json.ts';
import { heldTable } from '../enforcer.ts';
import { Refusal } from '../grants/refusal.ts';

/** Kafka's strings end at 32,767 bytes. */
const LONGEST = 32_000;
const OPERATIONS = [
  'ALL',
  'READ',
  'WRITE',
  'CREATE',
  'DELETE',
  'ALTER',
  'DESCRIBE',
  'DESCRIBE_CONFIGS',
  'ALTER_CONFIGS',
] as const;
const names = z.array(z.string());

const hold = z.object({
  kind: z.literal('hold'),
  contract: z.string(),
  /** An entry cannot be changed. A new one is made before the old is deleted, and the highest turn counts. */
  turn: z.int(),
  tables: z.array(heldTable),
  /** Those that it blocks, as Kafka spells them. */
  topics: names,
  /** Those whose retention has ended its block. They stay open until its release. */
  lapsed: names,
  checkers: names,
  exempt: names,
  memo: z.string().optional(),
});

/** Where each partition ended when a topic's block began. A reader without a group is taken to be there. */
const start = z.object({
  kind: z.literal('start'),
  topic: z.string(),
  id: z.string(),
  at: z.number(),
  ends: z.array(z.number()),
});

/** An ACL that Tripline made. */
const made = z.object({
  kind: z.literal('made'),
  topic: z.string(),
  principal: z.string(),
  operation: z.enum(OPERATIONS),
  permission: z.enum(['ALLOW', 'DENY']),
});

const entry = z.discriminatedUnion('kind', [hold, start, made]);

export type HoldEntry = z.output<typeof hold>;
export type Start = z.output<typeof start>;
export type Made = z.output<typeof made>;
export type Entry = z.output<typeof entry>;

export function aclOf({ topic: name, principal, operation, permission }: Made): Acl {
  return { resource: 'TOPIC', name, pattern: 'LITERAL', principal, host: '*', operation, permission };
}

export const keyOf = (acl: Acl): string =>
  JSON.stringify([acl.resource, acl.name, acl.pattern, acl.principal, acl.host, acl.operation, acl.permission]);

export class Ledger {
  readonly #form: Omit<Acl, 'name'>;
  /** Each entry as it was written, so that one from a later release is still deleted by its own text. */
  readonly #texts = new WeakMap<Entry, string>();
  entries: Entry[] = [];

  constructor(name: string) {
    const principal = `User:${name}.ledger`;
    this.#form = {
      resource: 'TRANSACTIONAL_ID',
      pattern: 'LITERAL',
      principal,
      host: '*',
      operation: 'DESCRIBE',
      permission: 'DENY',
    };
  }

  async read(client: KafkaClient): Promise<this> {
    this.entries = (await client.acls(this.#form)).flatMap(({ name }) => {
      const { data } = entry.safeParse(parseJson(name));
      if (data) this.#texts.set(data, name);
      return data ?? [];
    });
    return this;
  }

  aclFor(each: Entry): Acl {
    const name = this.#texts.get(each) ?? JSON.stringify(entry.parse(each));
    if (Buffer.byteLength(name) > LONGEST)
      throw new Refusal('The block has too many topics, partitions or exempt readers to be recorded in Kafka.');
    return { ...this.#form, name };
  }

  /** The latest of each contract. */
  holds(): Map<string, HoldEntry> {
    const all = this.entries.filter((each) => each.kind === 'hold').sort((a, b) => a.turn - b.turn);
    return new Map(all.map((each) => [each.contract, each]));
  }

  made(topic: string): Made[] {
    return this.entries.filter((each) => each.kind === 'made').filter((each) => each.topic === topic);
  }

  start(topic: string): Start | undefined {
    return this.entries.filter((each) => each.kind === 'start').find((each) => each.topic === topic);
  }
}
