import { allowOf } from '../../breaker/state.ts';
import type { EnforcerBinding } from '../../config/config.ts';
import type { Block, Preview } from '../../enforce/enforcer.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import { demandContract, type Runtime } from '../runtime.ts';
import type { PreviewView } from '../views.ts';
import { blockFor, outsideScope } from './orders.ts';

/** With no table in the enforcer's scope, it has neither a `preview` nor a `fault`. */
interface Rehearsal {
  preview?: Preview;
  /** Why the enforcer could not be asked. */
  fault?: string;
  outside: TableName[];
}

export const refused = (refusal: string): Preview => ({ blocked: [], spared: [], unblockable: [], refusal });

/** Asks an enforcer what a breach of the contract would do, and changes nothing. */
export async function previewAt(
  target: EnforcerBinding,
  wish: Pick<Block, 'contract' | 'tables' | 'exempt' | 'reads' | 'hide'>,
): Promise<Rehearsal> {
  const { block, outside } = blockFor(target, { ...wish, reason: `the data contract ${wish.contract} is breached` });
  if (block.tables.length === 0) return { outside };
  try {
    return { preview: await target.enforcer.preview(block), outside };
  } catch (error) {
    return { fault: describeError(error), outside };
  }
}

/**
 * Those of an allow's roles that would let nobody in, by the word of every enforcer. The roles of the allow that it
 * replaces pass, since it has to name them.
 */
export async function strangersTo({ config, store }: Runtime, id: string, roles: string[]): Promise<string[]> {
  const { breaker, profile, tables } = await demandContract(store.db, id);
  const exempt = roles.filter((role) => !allowOf(breaker)?.roles?.includes(role));
  const targets = profile.enforcers.flatMap((name) => config.enforcers.get(name) ?? []);
  if (exempt.length === 0 || targets.length === 0) return [];
  const wish = { contract: id, tables, exempt: [...profile.exempt, ...exempt], reads: profile.reads };
  const answers = await Promise.all(targets.map((target) => previewAt(target, wish)));
  return exempt.filter((role) => answers.every(({ preview }) => preview?.strangers?.includes(role)));
}

/** Whom a block of this contract shuts out, at each of its enforcers. */
export async function previewBlock({ config, store }: Runtime, id: string): Promise<PreviewView[]> {
  const row = await demandContract(store.db, id);
  const targets = row.profile.enforcers.flatMap((name) => config.enforcers.get(name) ?? []);
  return Promise.all(
    targets.map(async (target): Promise<PreviewView> => {
      const wish = { contract: id, tables: row.tables, exempt: row.profile.exempt, reads: row.profile.reads };
      const { preview, fault, outside } = await previewAt(target, wish);
      if (!preview) return { enforcer: target.name, ...refused(fault ?? outsideScope(outside)) };
      const beyond = outside.map((table) => ({ who: `the readers of ${tableLabel(table)}`, why: 'outside its scope' }));
      return { enforcer: target.name, ...preview, unblockable: [...preview.unblockable, ...beyond] };
    }),
  );
}
