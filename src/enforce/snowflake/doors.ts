import type { List } from '../../warehouse/snowflake/describe.ts';
import type { Door, VisitedDoor, Watched } from '../enforcer.ts';
import { sorted } from '../spared.ts';
import { readRelation, type Grant, type Relation } from './catalog.ts';
import { granteesOf, type Change } from './plan.ts';
import { labelOf } from './roles.ts';

const doorAt = ({ database, schema, name, created = '' }: Relation, grants: Grant[]): Door => ({
  table: { database, schema, name },
  version: created,
  readers: sorted(granteesOf(grants).map(labelOf)),
});

export function doorsOf(changes: Change[], contract: string): VisitedDoor[] {
  return changes
    .filter(({ after }) => after.claims.some((claim) => claim.contract === contract))
    .map(({ relation, wanted }) => {
      const door = doorAt(relation, wanted);
      const found = doorAt(relation, relation.grants).readers;
      return { ...door, intruders: found.filter((who) => !door.readers.includes(who)) };
    });
}

/** It uses only SHOW, which wakes no virtual warehouse. There is none that lists the grants of several tables. */
export function look(list: List, blocks: Watched[]): Promise<Door[][]> {
  const read = async ({ table: { database = '', schema = '', name } }: Door): Promise<Door> => {
    const relation = await readRelation(list, { database, schema, name });
    return doorAt(relation, relation.grants);
  };
  return Promise.all(blocks.map(({ doors }) => Promise.all(doors.map(read))));
}
