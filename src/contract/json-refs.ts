import { unescape } from 'node:querystring';
import { isLosslessNumber } from 'lossless-json';

export type Json = Record<string, unknown>;

export const isObject = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !isLosslessNumber(value);
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The schemas that all hold for one value. */
interface Conjunction {
  parts: Json[];
  /** Those among them that stand beside a `null` in an `anyOf` or `oneOf`, or within one that does. */
  orNull: Set<Json>;
  /** What was not followed. */
  lost: string[];
}

const isNull = (schema: unknown): boolean =>
  isObject(schema) &&
  (schema.type === 'null' ||
    schema.const === null ||
    (listOf(schema.enum).length === 1 && listOf(schema.enum)[0] === null));

/** The values of a choice between constants, which is how an enum gets its labels. */
function constantsIn(branches: unknown): unknown[] | undefined {
  const lists = listOf(branches).map((branch) => {
    if (!isObject(branch)) return [];
    return isNull(branch) ? [null] : 'const' in branch ? [branch.const] : listOf(branch.enum);
  });
  return lists.length > 0 && lists.every((list) => list.length > 0) ? lists.flat() : undefined;
}

/** Follows a JSON Schema's references within one file, and to `others` by their names. Nothing is ever opened or fetched. */
export class References {
  readonly #root: Json;
  readonly #named = new Map<string, Json>();
  /** The nearest schema with an `$id` of its own, from which a pointer starts. */
  readonly #resource = new Map<Json, { root: Json; base: string }>();

  constructor(root: Json, others = new Map<string, unknown>()) {
    this.#root = root;
    const queue = [{ node: root as unknown, within: { root, base: 'file:///schema' } }];
    this.#named.set('file:///schema', root);
    const home = typeof root.$id === 'string' && URL.canParse(root.$id) ? root.$id : 'file:///schema';
    for (const [name, other] of others) {
      const base = URL.parse(name, home)?.href;
      if (base === undefined || !isObject(other)) continue;
      this.#named.set(base, other);
      queue.push({ node: other, within: { root: other, base } });
    }
    for (const { node, within: outer } of queue) {
      let within = outer;
      if (isObject(node)) {
        const id = node.$id ?? node.id;
        if (typeof id === 'string' && URL.canParse(id, outer.base)) {
          const address = new URL(id, outer.base).href.replace(/#$/, '');
          this.#named.set(address, node);
          if (!address.includes('#')) within = { root: node, base: address };
        }
        if (typeof node.$anchor === 'string') this.#named.set(`${within.base}#${node.$anchor}`, node);
        this.#resource.set(node, within);
      }
      for (const child of isObject(node) ? Object.values(node) : listOf(node)) queue.push({ node: child, within });
    }
  }

  conjunction(schemas: unknown[]): Conjunction {
    const parts = new Set<Json>();
    const orNull = new Set<Json>();
    const lost: string[] = [];
    const queue = schemas.map((schema) => ({ schema, nullable: false }));
    for (const { schema, nullable } of queue) {
      if (schema === false) lost.push('that it may have no value');
      if (!isObject(schema) || parts.has(schema)) continue;
      parts.add(schema);
      if (nullable) orNull.add(schema);
      const own = nullable || schema.nullable === true;
      for (const part of listOf(schema.allOf)) queue.push({ schema: part, nullable: own });
      if (typeof schema.$ref === 'string') {
        const target = this.#resolve(schema.$ref, schema);
        // An address may hold a login or a token.
        const shown = schema.$ref.replace(/\/\/[^/]*@/, '//').replace(/\?[^#]*/, '');
        if (target === undefined) lost.push(`$ref ${shown}, which is not in this file and is not fetched`);
        queue.push({ schema: target, nullable: own });
      }
      for (const key of ['anyOf', 'oneOf']) {
        if (!(key in schema) || constantsIn(schema[key])) continue;
        const branches = listOf(schema[key]);
        const others = branches.filter((branch) => !isNull(branch));
        if (others.length === 1) queue.push({ schema: others[0], nullable: own || branches.length > 1 });
        else lost.push(`${key}, a choice between ${others.length} schemas`);
      }
    }
    return { parts: [...parts], orNull, lost };
  }

  #resolve(reference: string, from: Json): unknown {
    const { root, base } = this.#resource.get(from) ?? { root: this.#root, base: '' };
    if (!URL.canParse(reference, base)) return undefined;
    const { href, hash } = new URL(reference, base);
    if (hash !== '' && !hash.startsWith('#/')) return this.#named.get(href);
    const follow = (start: unknown): unknown =>
      hash
        .split('/')
        .slice(1)
        .reduce((node, step) => {
          const key = unescape(step).replaceAll('~1', '/').replaceAll('~0', '~');
          return typeof node === 'object' && node !== null && Object.hasOwn(node, key)
            ? (node as Json)[key]
            : undefined;
        }, start);
    // Generators give parts an `$id`, and still point from the top of the file.
    return reference.startsWith('#')
      ? (follow(root) ?? follow(this.#root))
      : follow(this.#named.get(href.replace(/#.*/, '')));
  }
}

export const typesIn = ({ type }: Json): unknown[] | undefined => (type === undefined ? undefined : [type].flat());
const valuesIn = (part: Json): unknown[] | undefined =>
  'const' in part ? [part.const] : Array.isArray(part.enum) ? listOf(part.enum) : constantsIn(part.oneOf ?? part.anyOf);

export function valuesOf(parts: Json[]): unknown[] | undefined {
  const [first, ...others] = parts.map(valuesIn).filter((list) => list !== undefined);
  const spelt = others.map((list) => new Set(list.map(String)));
  return first?.filter((value) => spelt.every((list) => list.has(String(value))));
}

export function allowsNull({ parts, orNull }: Conjunction): boolean {
  return parts.every(
    (part) =>
      orNull.has(part) ||
      part.nullable === true ||
      ((typesIn(part)?.includes('null') ?? true) && (valuesIn(part)?.includes(null) ?? true)),
  );
}
