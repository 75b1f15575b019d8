import { Source } from '../../checks/source.ts';
import { schemaOn } from '../../config/binding.ts';
import type { Config, EnforcerBinding, WarehouseBinding } from '../../config/config.ts';
import { parseContract } from '../../contract/load.ts';
import type { Contract } from '../../contract/model.ts';
import type { Preview } from '../../enforce/enforcer.ts';
import { outsideScope } from '../../loop/blocks/orders.ts';
import { previewAt } from '../../loop/blocks/preview.ts';
import type { Listing } from '../../loop/contracts/inventory.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { tableLabel, type Column, type Finding, type TableName } from '../../warehouse/warehouse.ts';
import { placementOf } from '../masks/decide.ts';
import { seenTables } from '../masks/hooks.ts';
import { planHiding, previewHiding, type HidingPlan, type HidingPreview } from './hiding.ts';

export interface EnforcerPlan {
  enforcer: string;
  /** What a breach would do. */
  block?: Preview;
  /** What a breach would do where rows can be hidden. */
  hiding?: HidingPreview;
  /** The masks and filters that the engine would be told, where the config opts in to them. */
  access?: string[];
  /** Why a part of the plan is missing, or could not be carried out. */
  faults: string[];
}

export interface ContractPlan {
  contract: string;
  version: string;
  /** False while it only observes: the plan is then what it would do once it enforces. */
  enforces: boolean;
  faults: string[];
  hiding?: HidingPlan;
  enforcers: EnforcerPlan[];
}

/** What each engine would be told for a contract. Changes nothing, and needs no store. */
export async function planContract(config: Config, listing: Listing): Promise<ContractPlan> {
  const { id, profile, policy } = listing;
  const plan = { contract: id, version: profile.version, enforces: policy.reach !== 'none' };
  const binding = config.warehouses.get(profile.warehouse ?? '');
  const targets = profile.enforcers.flatMap((name) => config.enforcers.get(name) ?? []);
  if (!binding || targets.length === 0) return { ...plan, faults: [], enforcers: [] };

  const contract = parseContract(listing.source, listing.file);
  const looks = await lookAtTables(binding, contract).catch((error: unknown) =>
    listing.tables.map((table): Look => ({ table, finding: { level: 'error', message: describeError(error) } })),
  );
  const faults = looks.flatMap(({ finding }) => (finding.level === 'error' ? finding.message : []));
  const hiding = faults.length === 0 ? await planHiding(binding, contract) : undefined;
  const enforcers = await Promise.all(
    targets.map(async (target) => ({
      ...(await planAt(target, contract, looks)),
      hiding: hiding && (await previewHiding(target, binding, contract, hiding)),
    })),
  );
  return { ...plan, faults: [...new Set(faults)], hiding, enforcers };
}

async function planAt(target: EnforcerBinding, contract: Contract, looks: Look[]): Promise<EnforcerPlan> {
  const { id, settings } = contract;
  const tables = looks.map(({ table }) => table);
  const plan: EnforcerPlan = { enforcer: target.name, faults: [] };
  const { preview, fault, outside } = await previewAt(target, { contract: id, tables, exempt: settings.exempt });
  if (outside.length > 0) plan.faults.push(outsideScope(outside));
  if (fault !== undefined) return { ...plan, faults: [...plan.faults, fault] };
  if (preview) plan.block = preview;
  if (preview?.refusal) plan.faults.push(`A block would fail. ${preview.refusal}`);
  try {
    const control = target.placesMasks ? target.enforcer.masks : undefined;
    if (!control) return plan;

    const columns = looks.map((look) => look.columns);
    const { policy, outside: open } = placementOf(target, contract, tables, seenTables(tables, columns));
    if (open.length > 0) plan.faults.push(`${open.map(tableLabel).join(', ')} cannot be masked or filtered either.`);
    if (policy.tables.length > 0) plan.access = await control.plan(policy);
    else
      plan.access = (await control.contracts()).includes(id) ? ['Remove the masks and filters that it has now.'] : [];
  } catch (error) {
    plan.faults.push(describeError(error));
  }
  return plan;
}

/** What is known of one object's table. `columns` is empty for one that is missing, and unset if that is unknown. */
interface Look {
  table: TableName;
  columns?: Column[];
  finding: Finding;
}

/** Reads no rows from each of a contract's tables, as the checks' login. */
export async function lookAtTables({ name, warehouse }: WarehouseBinding, contract: Contract): Promise<Look[]> {
  const { dialect } = warehouse;
  const schema = schemaOn(contract, name);
  const session = await warehouse.open();
  const looks: Look[] = [];
  for (const object of contract.objects) {
    const look: Omit<Look, 'finding'> = { table: warehouse.qualify({ schema, name: object.physicalName }) };
    try {
      const found = await Source.find(session, dialect, object, { contract, schema });
      look.columns = found?.table.columns ?? [];
      if (!found) {
        if (warehouse.topics)
          throw new Error("There is no such topic, which is a breach. Check the object's physicalName.");
        const hint =
          warehouse.login === undefined
            ? 'For files by other names, give the object a glob as its physicalName.'
            : "Check its name, and the server's schema.";
        throw new Error(`There is no table ${tableLabel(look.table)}, which is a breach. ${hint}`);
      }
      look.table = found.table.name;
      const columns = object.properties.flatMap(({ physicalName }) => found.column(physicalName)?.name ?? []);
      await found.query(
        `SELECT ${['1', ...columns.map((column) => dialect.identifier(column))].join(', ')} ${found.from()} LIMIT 0`,
      );
      looks.push({ ...look, finding: { level: 'ok', message: `The checks can read ${tableLabel(look.table)}.` } });
    } catch (error) {
      looks.push({ ...look, finding: { level: 'error', message: `${object.physicalName}: ${describeError(error)}` } });
    }
  }
  await session.close();
  return looks;
}
