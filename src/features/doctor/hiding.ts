import { planToRun } from '../../checks/run/plan.ts';
import { runChecks } from '../../checks/run/run.ts';
import { scopeOf } from '../../checks/scope.ts';
import { schemaOn } from '../../config/binding.ts';
import type { EnforcerBinding, WarehouseBinding } from '../../config/config.ts';
import type { Contract } from '../../contract/model.ts';
import type { Hiding, Preview } from '../../enforce/enforcer.ts';
import { canHide } from '../../loop/blocks/orders.ts';
import { previewAt } from '../../loop/blocks/preview.ts';
import { obstacleOf } from '../../loop/runs/bad-rows.ts';
import { describeFallback } from '../../loop/wording.ts';
import { clock } from '../../time/clock.ts';

/** What a contract with `onBreach: hide` would do about a failure of each check that can trip it. */
export interface HidingPlan {
  /** In percent of a table's rows. */
  limit: number;
  /** The rows that break these would be hidden. */
  rules: string[];
  /** A window that fails one of these would be hidden whole. */
  windows: string[];
  /** A failure of any of these would block. */
  blocking: string[];
  /** The filters that would stand if all of `rules` failed. */
  hide: Hiding[];
}

/** Reads no rows. Undefined for a contract that does not hide. */
export async function planHiding(
  { name, warehouse }: WarehouseBinding,
  contract: Contract,
): Promise<HidingPlan | undefined> {
  const { onBreach, hideLimit } = contract.settings;
  if (onBreach !== 'hide') return undefined;
  const checks = planToRun(contract).filter(({ severity, run }) => severity === 'error' && run);
  const only = new Set(checks.filter((check) => scopeOf(check) === 'row').map(({ id }) => id));
  const options = { warehouse, only, schema: schemaOn(contract, name), now: new Date(clock()), withoutRows: true };
  const { conditions, tables } = await runChecks(contract, options);

  const plan: HidingPlan = { limit: Number(hideLimit), rules: [], windows: [], blocking: [], hide: [] };
  const filters = new Map<string, string[]>();
  for (const check of checks) {
    const { id, object = '', drift } = check;
    const condition = conditions.get(id);
    const isWindow = drift?.time !== undefined && drift.object.where === undefined;
    const isRule = condition !== undefined && !obstacleOf(check, condition);
    (isWindow ? plan.windows : isRule ? plan.rules : plan.blocking).push(id);
    // Which window would fail is not known, and a filter that hides nothing has the same ways round it.
    if (isWindow || isRule) filters.set(object, [...(filters.get(object) ?? []), isRule ? condition.sql : 'false']);
  }
  for (const [object, table] of tables) {
    const own = filters.get(object);
    if (own) plan.hide.push({ table, conditions: [...new Set(own)] });
  }
  return plan;
}

export type HidingPreview = Pick<Preview, 'hidden' | 'steps' | 'unblockable'>;

/** What an enforcer would do if every rule of the plan failed. Undefined if there is nothing to hide. */
export async function previewHiding(
  target: EnforcerBinding,
  { warehouse }: WarehouseBinding,
  { id, settings }: Contract,
  { hide }: HidingPlan,
): Promise<HidingPreview | undefined> {
  const refused = (refusal: string): HidingPreview => ({
    hidden: { tables: [], closed: [], refusal },
    unblockable: [],
  });
  if (hide.length === 0) return undefined;
  if (!canHide(target, warehouse.dialect.engine.name))
    return refused(describeFallback({ reason: 'engine', enforcer: target.name }));
  const wish = { contract: id, tables: hide.map(({ table }) => table), exempt: settings.exempt, hide };
  const { preview, fault = preview?.refusal } = await previewAt(target, wish);
  if (fault !== undefined) return refused(fault);
  return preview && { hidden: preview.hidden, steps: preview.steps, unblockable: preview.unblockable };
}
