import type { Selectable } from 'kysely';
import type { Db, Tables } from './schema.ts';

export type ProblemRow = Selectable<Tables['problems']>;

export async function saveVersion(tx: Db, version: Tables['versions']): Promise<void> {
  await tx
    .insertInto('versions')
    .values(version)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function sourceOf(db: Db, contract: string, digest: string): Promise<string> {
  const { source } = await db
    .selectFrom('versions')
    .select('source')
    .where('contract_id', '=', contract)
    .where('digest', '=', digest)
    .executeTakeFirstOrThrow();
  return source;
}

export async function contractInFile(db: Db, file: string): Promise<string | undefined> {
  return (await db.selectFrom('contracts').select('id').where('file', '=', file).executeTakeFirst())?.id;
}

export function listProblems(db: Db): Promise<ProblemRow[]> {
  return db.selectFrom('problems').selectAll().orderBy('file').execute();
}

/** Returns whether it is news: another worker may have recorded it already. */
export async function saveProblem(tx: Db, problem: ProblemRow): Promise<boolean> {
  const saved = await tx
    .insertInto('problems')
    .values(problem)
    .onConflict((conflict) =>
      conflict.column('file').doUpdateSet(problem).where('problems.message', '!=', problem.message),
    )
    .returning('file')
    .execute();
  return saved.length > 0;
}

/** Returns whether there was one. */
export async function deleteProblem(tx: Db, file: string): Promise<boolean> {
  return (await tx.deleteFrom('problems').where('file', '=', file).returning('file').execute()).length > 0;
}
