import { z } from 'zod';
import { finding, type Finding } from '../../warehouse/warehouse.ts';
import type { Block } from '../enforcer.ts';

const names = z.array(z.string().min(1));

/** The settings of every enforcer that blocks by revoking SELECT. */
export const grantSettings = {
  /** Those whom no block shuts out. A role spares its members. In MySQL, `user` stands for each `user@host`. */
  exempt: names.default([]),
  /** Of those who may write to a table, only these and their members are spared for it. Unset, every writer is. */
  producers: names.optional(),
  /** Globs over `schema.table`: the only tables and views that may be blocked. */
  scope: names.optional(),
};

export type GrantSettings = z.output<z.ZodObject<typeof grantSettings>>;

/** A contract's block, with the enforcer's own settings worked in. With no tables it is a release. */
export type GrantRequest = Omit<Block, 'reason'> & Partial<Pick<Block, 'reason'>> & GrantSettings;

export function requestFor(block: Block, { exempt, scope, producers }: GrantSettings): GrantRequest {
  return { ...block, exempt: [...exempt, ...block.exempt], scope, producers };
}

/** For `doctor`: a misspelt name would be shut out. `noun` is the engine's word for what `exempt` lists. */
export function unknownNames(
  { exempt, producers = [] }: GrantSettings,
  noun: string,
  exists: (name: string) => boolean,
): Finding[] {
  const warn = (what: string, listed: string[]): Finding[] =>
    listed.filter((name) => !exists(name)).map((name) => finding('warning', `The ${what} ${name} does not exist.`));
  return [...warn(`exempt ${noun}`, exempt), ...warn('producer', producers)];
}
