import type { Selectable } from 'kysely';
import type { Db, Tables } from './schema.ts';
import { upsert } from './sql.ts';

export type Seal = Selectable<Tables['seals']>;

export function findSeal(db: Db, contract: string, enforcer: string): Promise<Seal | undefined> {
  const query = db.selectFrom('seals').selectAll();
  return query.where('enforcer', '=', enforcer).where('contract_id', '=', contract).executeTakeFirst();
}

/** Those of the blocks that are still wanted. */
export function standingSeals(db: Db, enforcer: string): Promise<Seal[]> {
  return db
    .selectFrom('seals as s')
    .innerJoin('enforcement as e', (on) =>
      on.onRef('e.contract_id', '=', 's.contract_id').onRef('e.enforcer', '=', 's.enforcer'),
    )
    .selectAll('s')
    .where('s.enforcer', '=', enforcer)
    .where('e.access', '=', 'blocked')
    .execute();
}

export async function saveSeal(tx: Db, seal: Seal): Promise<void> {
  const columns = { ...seal, tables: JSON.stringify(seal.tables), doors: JSON.stringify(seal.doors) };
  await upsert(tx, 'seals', ['enforcer', 'contract_id'], columns);
}

export async function deleteSeal(tx: Db, contract: string, enforcer: string): Promise<void> {
  await tx.deleteFrom('seals').where('enforcer', '=', enforcer).where('contract_id', '=', contract).execute();
}
