import { SCHEMA_USERS, type Relation } from './catalog.ts';
import type { Transaction } from './session.ts';

/** A SECURITY DEFINER function or procedure that refers to some of the relations. */
export interface Routine {
  schema: string;
  name: string;
  owner: number;
  callers: number[];
  schemaUsers: number[];
  relations: Set<number>;
}

interface Source extends Omit<Routine, 'relations'> {
  id: number;
  definer: boolean;
  body: string;
  /** The relations and routines that a `BEGIN ATOMIC` body uses. PostgreSQL records none for a body in quotes. */
  dependencies: number[];
}

const IDENTIFIER = String.raw`"(?:[^"]|"")+"|[\p{L}_][\p{L}\p{N}_]*(?:\$[\p{N}]+)*`;
const NAME = new RegExp(String.raw`(\binto\s+)?(?:(${IDENTIFIER})\s*\.\s*)?(${IDENTIFIER})`, 'giu');

/** Finds them by the names in their text, and in the text of the routines that they call. */
export async function readRoutines(tx: Transaction, relations: Relation[]): Promise<Routine[]> {
  const sources = await tx.rows<Source>(`
    SELECT p.oid::int8 AS id, n.nspname AS schema, p.proname AS name, p.proowner::int8 AS owner,
      p.prosecdef AS definer, p.prosrc AS body, ${SCHEMA_USERS} AS "schemaUsers",
      ARRAY(SELECT grantee::int8 FROM aclexplode(coalesce(p.proacl, acldefault('f', p.proowner)))) AS callers,
      ARRAY(SELECT refobjid::int8 FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid
        AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)) AS dependencies
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
    WHERE EXISTS (SELECT FROM pg_proc WHERE prosecdef) AND l.lanname NOT IN ('c', 'internal')
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')
      AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
    ORDER BY n.nspname, p.proname`);

  const byKey = new Map<string | number, (Relation | Source)[]>();
  for (const each of [...relations, ...sources]) {
    for (const key of [each.id, nameKey(each.name), nameKey(each.name, each.schema)]) {
      byKey.set(key, [...(byKey.get(key) ?? []), each]);
    }
  }
  const uses = new Map(
    sources.map((source) => [
      source,
      [...source.dependencies, ...namesIn(source.body)].flatMap((key) => byKey.get(key) ?? []),
    ]),
  );
  return sources
    .filter(({ definer }) => definer)
    .map((source) => {
      const reached = new Set<Relation | Source>([source]);
      const used = new Set<number>();
      for (const each of reached) {
        if ('body' in each) for (const next of uses.get(each) ?? []) reached.add(next);
        else used.add(each.id);
      }
      return { ...source, relations: used };
    })
    .filter((routine) => routine.relations.size > 0);
}

/** Every name in a body, those in strings included, since they may be run. The target of an INSERT is not read. */
function namesIn(body: string): Set<string> {
  const unquote = (text: string): string => (text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : text);
  const names = new Set<string>();
  for (const [, into, schema, name = ''] of body.matchAll(NAME)) {
    if (into !== undefined) continue;
    names.add(nameKey(unquote(name), schema && unquote(schema)));
  }
  return names;
}

function nameKey(name: string, schema = ''): string {
  return `${schema}\0${name}`.toLowerCase();
}
