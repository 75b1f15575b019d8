import { groupBy } from '../../text/lists.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Door, VisitedDoor, Watched } from '../enforcer.ts';
import type { GrantRequest } from '../grants/settings.ts';
import { sorted } from '../spared.ts';
import { READS, STAMP } from './catalog.ts';
import { leftOpen } from './good.ts';
import { without, type Grant, type Name } from './grant.ts';
import { isCovered, stood } from './hiding.ts';
import type { Plan } from './plan.ts';
import { sparedRoles } from './privileges.ts';
import type { Transaction } from './session.ts';
import { heldAlong, type Survey } from './survey.ts';

const versionOf = (id: number, owner: number, stamp?: string | null): string => `${id} ${owner} ${stamp ?? ''}`.trim();

/** The doors as a plan leaves them. They are not read again, so whatever happened meanwhile shows at the next look. */
export function doorsOf(
  { contract, hide = [] }: GrantRequest,
  facts: Survey,
  { changes, filters }: Plan,
): VisitedDoor[] {
  const { roles, relations, entries, roots } = facts;
  const good = new Set(leftOpen(facts));
  const ids = roots.size > 0 ? [...heldAlong(facts.routes), ...good] : [...changes.keys()];
  return ids.flatMap((id): VisitedDoor[] => {
    const [relation, change] = [relations.get(id), changes.get(id)];
    if (!relation) return [];
    const { schema, name, owner, stamp } = relation;
    const named = (grants: Grant[]): string[] =>
      sorted(grants.flatMap(({ grantee }) => (grantee === owner ? [] : roles.nameOf(grantee))));
    const claims = change && (change.isHeld ? change.entry : entries.get(id))?.claims;
    const spared = claims && sparedRoles(relation, claims, roles);
    const unspared = spared ? relation.grants.filter(({ grantee }) => !spared.has(grantee)) : [];
    const own = (hide.length > 0 ? claims : entries.get(id)?.claims)?.find((claim) => claim.contract === contract);
    const wasFiltered = own !== undefined && isCovered(relation, own, (table) => stood(table, facts));
    const isFiltered = change?.entry.isFiltered === true;
    const isGood = good.has(id) || isFiltered;
    const filtering = filters.get(id);
    return [
      {
        table: { schema, name },
        // No look gives this version, so the watch keeps coming back for it.
        version:
          change?.isPostponed || filtering?.isWaiting
            ? 'busy'
            : versionOf(id, owner, isGood ? (filtering?.stamp ?? stamp) : null),
        versionIfGood: versionOf(id, owner, stamp),
        readers: named(change?.wanted ?? relation.grants),
        intruders: named(wasFiltered ? (isFiltered ? without(unspared, change.wanted) : []) : unspared),
        ...(isGood && { isGood }),
        ...(change?.isPostponed && { isBusy: true }),
      },
    ];
  });
}

interface Seen extends Name {
  block: number;
  id: number;
  owner: number;
  stamp: string | null;
  readers: string[];
}

/**
 * Reads what has each door's name today, what is built directly on that, and any table that was missing. Whatever is
 * further off hangs on one of these. It locks nothing but the catalog, and reads that through its indexes.
 */
export async function look(tx: Transaction, blocks: Watched[]): Promise<Door[][]> {
  const wanted = blocks.flatMap(({ tables, doors }, block) => {
    const labels = new Set(doors.map(({ table }) => tableLabel(table).toLowerCase()));
    const named = tables.map(({ schema = 'public', name }) => ({ schema, name }));
    const missing = named.filter((table) => !labels.has(tableLabel(table).toLowerCase()));
    return [
      ...doors.map(({ table, isGood = false }) => ({ block, ...table, good: isGood, missing: false })),
      ...missing.map((table) => ({ block, ...table, good: false, missing: true })),
    ];
  });
  const seen = await tx.rows<Seen>(
    `WITH wanted AS (
       SELECT * FROM jsonb_to_recordset($1) wanted(block int, schema name, name name, good bool, missing bool)),
     known AS (
       SELECT block, good, (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
         WHERE nspname = schema AND relname = name) AS id FROM wanted WHERE NOT missing
       UNION ALL SELECT block, good, c.oid FROM wanted, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
       WHERE (SELECT bool_or(missing) FROM wanted) AND missing
         AND lower(nspname::text COLLATE "default") = lower(schema::text COLLATE "default")
         AND lower(relname::text COLLATE "default") = lower(name::text COLLATE "default")),
     doors AS (
       SELECT block, door, bool_or(good AND door = id) AS good FROM known, LATERAL (
         SELECT id AS door UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = id
         UNION SELECT v.oid FROM ${READS} WHERE d.refobjid = id) near
       GROUP BY block, door)
     SELECT block, c.oid::int8 AS id, nspname AS schema, relname AS name, relowner::int8 AS owner,
       CASE WHEN good THEN ${STAMP} END AS stamp,
       ARRAY(SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee) END
         FROM (SELECT relacl AS items UNION ALL SELECT attacl FROM pg_attribute
           WHERE attrelid = c.oid AND attacl IS NOT NULL AND NOT attisdropped) lists, aclexplode(items)
         WHERE privilege_type = 'SELECT' AND grantee <> relowner) AS readers
     FROM doors, LATERAL (SELECT xmin, * FROM pg_class WHERE oid = door OFFSET 0) c
     JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND relpersistence <> 't'`,
    [JSON.stringify(wanted)],
  );
  const byBlock = groupBy(seen, ({ block }) => block);
  return blocks.map((_, block) =>
    (byBlock.get(block) ?? []).map(({ id, schema, name, owner, stamp, readers }) => ({
      table: { schema, name },
      version: versionOf(id, owner, stamp),
      readers: sorted(readers),
    })),
  );
}
