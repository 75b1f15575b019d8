import { isDeepStrictEqual } from 'node:util';
import { asFindings, finding, type TableName } from '../../warehouse/warehouse.ts';
import type { Block, Enforcer, Hold, Report } from '../enforcer.ts';
import { about, list, withHolders } from '../sentences.ts';
import { reasonsToSpare, sorted } from '../spared.ts';
import { failure, orGap, RangerApi, RangerRefusal } from './api.ts';
import { everyoneBut, sparedByAll } from './drafts.ts';
import { Keeper, reportOf } from './keeper.ts';
import { rangerMasks } from './mask-control.ts';
import { EVERYONE } from './policy.ts';
import { obstacle, pathOf } from './service.ts';
import type { RangerSettings } from './settings.ts';
import type { Demand, Wish } from './survey.ts';

/**
 * `enforcer` is its name in the config, and marks its policies. `onTrino` says that its warehouses are Trino, so
 * that a table's database is its catalog.
 */
export function openRanger(settings: RangerSettings, enforcer: string, onTrino: boolean): Enforcer {
  const api = new RangerApi(settings);
  const keeper = new Keeper(api, settings, enforcer);
  const catalogOf = (table: TableName): string | undefined =>
    settings.catalog ?? (onTrino ? table.database : undefined);

  async function enforce(block: Block): Promise<Report> {
    const gaps: string[] = [];
    const demand = await demandOf(block, gaps);
    const outcome = await keeper.settle(demand);
    if (demand.wishes.length === 0) {
      const done = 'Ranger holds no block for this contract.';
      const holders = outcome.placements.flatMap(({ claims }) => claims.map(({ contract }) => contract));
      return withHolders(
        reportOf(outcome, { done, stored: "Ranger has dropped this contract's block." }, gaps),
        holders,
      );
    }

    const tables = list(demand.wishes.map(({ slot }) => slot.path.join('.')));
    const claims = outcome.placements.flatMap((each) => each.claims);
    const { users, groups } = sparedByAll(claims.filter((claim) => claim.contract === block.contract));
    const unknown = groups.filter((name) => !keeper.knows('user', name) && !keeper.knows('group', name));
    const spared = { users: users.filter((name) => !unknown.includes(name)), groups: [] };
    const others = claims.map(({ contract }) => contract).filter((contract) => contract !== block.contract);
    const done = [
      `Ranger denies ${tables} to ${everyoneBut(spared)}.`,
      ...about('Not known to Ranger, and so not spared:', unknown),
      ...about('An exemption counts only if it is shared by', others),
    ];
    return reportOf(outcome, { done: done.join(' '), stored: `Ranger has stored a deny on ${tables}.` }, gaps);
  }

  async function demandOf({ contract, tables, checkers, exempt, memo }: Block, gaps: string[]): Promise<Demand> {
    const service = await keeper.service();
    // A name may be a user's or a group's. The group of everyone would undo the block.
    const names = sorted([...settings.exempt, ...exempt]).filter((name) => name.toLowerCase() !== EVERYONE);
    const spared = { users: names, groups: names };
    const wishes = tables.flatMap((table): Wish[] => {
      const path = orGap(gaps, () => pathOf(service, catalogOf(table), table));
      return path ? [{ slot: { kind: 'block', path }, claim: { contract, table, checkers, memo, spared } }] : [];
    });
    if (wishes.length === 0 && gaps.length > 0) throw new RangerRefusal(gaps.join(' '));
    const refusal = wishes.length > 0 ? obstacle(service, 'block') : undefined;
    if (refusal !== undefined) throw new RangerRefusal(refusal);
    return { contract, kinds: ['block'], wishes };
  }

  return {
    masks: rangerMasks(keeper, catalogOf),
    useNotes(notes) {
      api.notes = notes;
    },
    block: (block) => enforce(block).catch(failure),
    release: (contract) => enforce({ contract, tables: [], checkers: [], exempt: [], reason: '' }).catch(failure),
    async held() {
      const holds = new Map<string, Hold>();
      for (const { contract, table, memo } of await keeper.claims(['block'])) {
        const hold = holds.get(contract) ?? { contract, tables: [] };
        if (!hold.tables.some((each) => isDeepStrictEqual(each, table))) hold.tables.push(table);
        holds.set(contract, { ...hold, ...(memo !== undefined && { memo }) });
      }
      return [...holds.values()];
    },
    async preview(block) {
      const gaps: string[] = [];
      const spared = reasonsToSpare(block, settings.exempt).filter(({ who }) => who !== EVERYONE);
      try {
        const steps = await keeper.steps(await demandOf(block, gaps));
        const unblockable = gaps.map((why) => ({ who: 'the readers of one table', why }));
        return { blocked: ['everyone else whose reads Ranger decides'], spared, unblockable, steps };
      } catch (error) {
        return { blocked: [], spared, unblockable: [], refusal: failure(error).detail };
      }
    },
    async diagnose() {
      const { service: name, user } = settings;
      try {
        const service = await keeper.service();
        const refusal = obstacle(service, 'block');
        if (refusal !== undefined) return [finding('error', refusal)];
        await keeper.claims(['block']);
        const plugins = await keeper.plugins.read();
        const behind = plugins.filter(({ fetched, latest }) => fetched < latest).map((plugin) => plugin.name);
        const warnings = [
          ...(plugins.length === 0
            ? [`No plugin has fetched the policies of ${name}, so blocks would stay pending.`]
            : []),
          ...about('These plugins lack the latest policies, and a block waits for them:', behind),
          ...(service.type === 'trino' && catalogOf({ database: 'any', name: 'any' }) === undefined
            ? ['A policy matches its schema and table in every catalog. Set catalog to narrow that.']
            : []),
        ];
        return [
          finding('ok', `${user} can read the policies of the ${service.type} service ${name}.`),
          ...warnings.map((message) => finding('warning', message)),
        ];
      } catch (error) {
        return asFindings(error);
      }
    },
    close: () => api.close(),
  };
}
