import { getOrAdd } from '../../text/lists.ts';
import { SCHEMA_USERS, type Relation } from './catalog.ts';
import { originalGrants } from './entry.ts';
import type { Name } from './grant.ts';
import type { Facts } from './plan.ts';
import { bypasses, columnsOf } from './privileges.ts';
import type { Selectors } from './report.ts';
import { isAmong, type Role, type Roles } from './roles.ts';
import type { Transaction } from './session.ts';

/** For each relation, the roles without whose SELECT on it a view or function that the checks use would fail. */
export function neededOwners(reads: string[], checkers: Role[], facts: Facts): Map<number, Set<number>> {
  const { roles, relations, entries, routines } = facts;
  const owners = new Map<number, Set<number>>();
  const need = (owner: number, source: number): unknown => getOrAdd(owners, source, () => new Set()).add(owner);
  const isReadable = (relation: Relation): boolean => {
    const original = originalGrants(relation, entries.get(relation.id));
    return checkers.some((checker) => columnsOf(checker, original, roles).size > 0);
  };

  const tables = [...facts.roots.keys()].flatMap((id) => relations.get(id) ?? []);
  const called = routines.filter((each) => each.isNamed && checkers.some((checker) => mayCall(checker, each, roles)));
  const mentioned = [
    ...namedIn(reads, [...relations.values()], tables),
    ...called.flatMap((routine) => [...routine.relations].flatMap((id) => relations.get(id) ?? [])),
  ];
  const reached = new Set([...tables, ...mentioned.filter(isReadable)].map(({ id }) => id));
  for (const routine of routines.filter(
    ({ id, definer }) => definer && called.some(({ callees }) => callees.has(id)),
  )) {
    for (const source of routine.relations) {
      reached.add(source);
      need(routine.owner, source);
    }
  }
  for (const id of reached) {
    const view = relations.get(id);
    for (const source of view?.sources ?? []) {
      reached.add(source);
      if (view && view.kind !== 'invoker view') need(view.owner, source);
    }
  }
  return owners;
}

/** The views that fail for every reader because an owner lacks SELECT, on a source or further down. */
export function failingViews(relations: Facts['relations'], selectors: Selectors): Relation[] {
  const verdicts = new Map<Relation, boolean>();
  const fails = (view: Relation | undefined): boolean => {
    if (view?.kind !== 'view' && view?.kind !== 'invoker view') return false;
    if (!verdicts.has(view)) {
      // Views can be made to refer to each other in a circle.
      verdicts.set(view, false);
      const isDenied = (source: number): boolean =>
        view.kind === 'view' && selectors.get(source)?.has(view.owner) === false;
      verdicts.set(
        view,
        view.sources.some((source) => isDenied(source) || fails(relations.get(source))),
      );
    }
    return verdicts.get(view) === true;
  };
  return [...relations.values()].filter(fails);
}

/** A function or procedure that refers to some of the relations, and is SECURITY DEFINER, named by the checks or in a policy. */
export interface Routine {
  id: number;
  schema: string;
  name: string;
  owner: number;
  definer: boolean;
  /** The checks' SQL has its name. */
  isNamed: boolean;
  isInPolicy: boolean;
  callers: number[];
  /** Who can get at it: by its name, or through a view or a parsed body, which need no USAGE on its schema. */
  schemaUsers: number[];
  relations: Set<number>;
  /** The routines that it calls, however indirectly. */
  callees: Set<number>;
}

interface Source extends Omit<Routine, 'relations' | 'callees' | 'isNamed'> {
  body: string;
  /** The relations and routines that a `BEGIN ATOMIC` body uses. PostgreSQL records none for a body in quotes. */
  dependencies: number[];
}

const IDENTIFIER = String.raw`"(?:[^"]|"")+"|[\p{L}_][\p{L}\p{N}_]*(?:\$[\p{N}]+)*`;
const NAME = new RegExp(String.raw`(\binto\s+)?(?:(${IDENTIFIER})\s*\.\s*){0,2}(${IDENTIFIER})`, 'giu');

/** SQL for those who may use a view or a routine that is built on the routine `p`, however indirectly. */
const USERS_OF_DEPENDENTS = `ARRAY(
  WITH RECURSIVE built(class, id) AS (
    SELECT 'pg_proc'::regclass::oid, p.oid WHERE p.prosecdef
    UNION SELECT CASE WHEN w.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass::oid END, coalesce(w.ev_class, d.objid)
    FROM built JOIN pg_depend d ON d.refclassid = class AND d.refobjid = id
      LEFT JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid AND w.ev_type = '1'
    WHERE w.oid IS NOT NULL OR d.classid = 'pg_proc'::regclass)
  SELECT DISTINCT grantee::int8 FROM built, LATERAL (
    SELECT coalesce(relacl, acldefault('r', relowner)) AS items FROM pg_class WHERE class = tableoid AND oid = id
    UNION ALL SELECT attacl FROM pg_attribute WHERE class = 'pg_class'::regclass AND attrelid = id
    UNION ALL SELECT coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
      WHERE class = tableoid AND oid = id AND oid <> p.oid) lists, aclexplode(items)
  WHERE privilege_type IN ('SELECT', 'EXECUTE'))`;

/** Finds them by the names in their text, and in the text of the routines that they call. */
export async function readRoutines(tx: Transaction, relations: Relation[], reads: string[]): Promise<Routine[]> {
  const sources = await tx.rows<Source>(
    `WITH in_policies AS (
      SELECT refobjid FROM pg_depend WHERE classid = 'pg_policy'::regclass AND refclassid = 'pg_proc'::regclass)
    SELECT p.oid::int8 AS id, n.nspname AS schema, p.proname AS name, p.proowner::int8 AS owner,
      p.prosecdef AS definer, p.prosrc AS body, ${SCHEMA_USERS} || ${USERS_OF_DEPENDENTS} AS "schemaUsers",
      p.oid IN (TABLE in_policies) AS "isInPolicy",
      ARRAY(SELECT grantee::int8 FROM aclexplode(coalesce(p.proacl, acldefault('f', p.proowner)))) AS callers,
      ARRAY(SELECT refobjid::int8 FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid
        AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)) AS dependencies
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
    WHERE ($1 OR EXISTS (SELECT FROM pg_proc WHERE prosecdef) OR EXISTS (TABLE in_policies))
      AND l.lanname NOT IN ('c', 'internal') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
      AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
    ORDER BY n.nspname, p.proname`,
    [reads.length > 0],
  );

  const byKey = new Map<string | number, (Relation | Source)[]>();
  for (const each of [...relations, ...sources]) {
    for (const key of [each.id, nameKey(each.name), nameKey(each.name, each.schema)]) {
      getOrAdd(byKey, key, () => []).push(each);
    }
  }
  const uses = new Map(
    sources.map((source) => [
      source,
      [...source.dependencies, ...namesIn(source.body)].flatMap((key) => byKey.get(key) ?? []),
    ]),
  );
  const named = new Set(namedIn(reads, sources));
  return sources
    .filter((source) => source.definer || source.isInPolicy || named.has(source))
    .map((source) => {
      const reached = new Set<Relation | Source>([source]);
      const used = new Set<number>();
      for (const each of reached) {
        if ('body' in each) for (const next of uses.get(each) ?? []) reached.add(next);
        else used.add(each.id);
      }
      const callees = new Set([...reached].flatMap((each) => ('body' in each ? each.id : [])));
      return { ...source, isNamed: named.has(source), relations: used, callees };
    })
    .filter((routine) => routine.relations.size > 0);
}

/** Notes on each relation whether a policy reads it through a function to which a filter would apply. */
export function notePolicyFunctions({
  routines,
  relations,
  roles,
}: Pick<Facts, 'routines' | 'relations' | 'roles'>): void {
  for (const routine of routines.filter(({ isInPolicy }) => isInPolicy)) {
    const definer = routine.definer ? roles.get(routine.owner) : undefined;
    for (const relation of [...routine.relations].flatMap((id) => relations.get(id) ?? []))
      relation.isInPolicy ||= !definer || !bypasses(definer, relation);
  }
}

export function mayCall(role: Role, { callers, schemaUsers }: Routine, roles: Roles): boolean {
  return isAmong(role, callers) && roles.mayUse(role, schemaUsers);
}

/** The candidates that these texts name. A name without a schema means one of `nearest`, where it can. */
function namedIn<T extends Name>(texts: string[], candidates: T[], nearest: Name[] = []): T[] {
  const names = new Set(texts.flatMap((text) => [...namesIn(text)]));
  for (const { name } of nearest) names.delete(nameKey(name));
  return candidates.filter(({ schema, name }) => names.has(nameKey(name)) || names.has(nameKey(name, schema)));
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
