import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { describeError, keepSecret } from '../../telemetry/secrets.ts';
import { clock } from '../../time/clock.ts';
import { DAY } from '../../time/duration.ts';
import { tableKey } from '../../warehouse/names.ts';
import { finding, tableLabel, type Finding } from '../../warehouse/warehouse.ts';
import type { Block, Enforcer, Hold, Notes, Preview, Report } from '../enforcer.ts';
import { withHolders, worstOf } from '../sentences.ts';
import { reasonsToSpare } from '../spared.ts';
import {
  beginAttempt,
  conclude,
  decide,
  endAttempt,
  requestsFor,
  tasksFor,
  type Observation,
  type Send,
  type Task,
} from './decide.ts';
import { Endpoint, type Shown } from './endpoint.ts';
import { openLedger, valuesOf, type Attempt, type TableRecord } from './ledger.ts';
import type { RestSettings } from './settings.ts';
import { namesIn, TemplateError } from './template.ts';

const PROBE_FINDINGS: Record<Shown | 'none', Finding> = {
  open: finding('ok', 'The read-back answers, and shows a table that does not exist as open.'),
  blocked: finding('error', 'The read-back shows a table that does not exist as blocked. Check readBack.blocked.'),
  neither: finding(
    'warning',
    'The reply about a table that does not exist fits neither readBack.blocked nor readBack.open.',
  ),
  none: finding('warning', 'There is no readBack, so a block stays pending. Nothing was tried.'),
};

/** `name` is the enforcer's name in the config. */
export function openRest(settings: RestSettings, name: string): Enforcer {
  if (settings.token !== undefined) keepSecret(settings.token);
  const endpoint = new Endpoint(settings);
  let notes: Notes | undefined;
  const ledger = openLedger(name, () => notes);
  const namesSpared = namesIn([settings.block, settings.headers]).some((each) => ['spared', 'checkers'].includes(each));

  async function enforce(block: Block): Promise<Report> {
    const tasks = tasksFor(block, settings.exempt, await ledger.records.all());
    // A table that the service chokes on must not leave the others as they were.
    const [reports, outages]: [Report[], unknown[]] = [[], []];
    for (const task of tasks) {
      try {
        const report = await carryOut(task);
        const detail = `Another contract still holds ${tableLabel(task.record.table)}.`;
        reports.push(task.isLeaving ? { status: 'enforced', detail } : report);
      } catch (error) {
        if (!(error instanceof TemplateError)) outages.push(error);
        reports.push({ status: 'failed', detail: describeError(error) });
      }
    }
    if (outages.length > 0 && outages.length === tasks.length) throw outages[0];
    const holders = block.tables.length > 0 ? [] : tasks.flatMap(({ holds }) => holds.map(({ contract }) => contract));
    return withHolders(
      worstOf(reports) ?? { status: 'enforced', detail: 'Nothing is held for this contract.' },
      holders,
    );
  }

  /** For a day, a restored table that is found blocked is put down to the request that was never answered. */
  async function catchStragglers(): Promise<void> {
    const stragglers = await ledger.stragglers.all();
    if (stragglers.length === 0) return;
    const known = new Set((await ledger.records.all()).map(({ table }) => tableKey(table)));
    for (const each of stragglers.filter(({ table }) => !known.has(tableKey(table)))) {
      const forgotten = clock() - each.at > DAY;
      if (!forgotten && (await endpoint.read(valuesOf(each))) !== 'blocked') continue;
      if (!forgotten) await ledger.records.save({ table: each.table, holds: each.holds, owed: true });
      await ledger.stragglers.erase(each);
    }
  }

  /** Reads the table back, sends the request that `decide` asks for, if any, and reads it back again. */
  async function carryOut(task: Task): Promise<Report> {
    let stored = task.record;
    const values = valuesOf(task.holds.length > 0 ? { ...stored, holds: task.holds } : stored);
    const requests = requestsFor(task, settings);
    // A request that cannot be made must not be recorded as one that may have been sent.
    for (const action of requests) endpoint.prepare(action, values);
    const observe = async (): Promise<Observation> => ({
      shown: requests.length > 0 ? await endpoint.read(values) : undefined,
      now: clock(),
    });

    let step = decide(task, settings, await observe());
    if (step.do === 'send') {
      const { record, attempt } = await send(step);
      stored = record;
      step = conclude({ ...step, record }, attempt, await observe());
    }
    if (step.do === 'erase') await ledger.records.erase(step.record);
    else if (!isDeepStrictEqual(step.record, stored)) await ledger.records.save(step.record);
    return step.report;
  }

  /** Records the request before it is sent, and its result after. */
  async function send(step: Send): Promise<{ record: TableRecord; attempt: Attempt }> {
    const { name, action, record } = step;
    if (record.attempt?.action === 'block' && record.attempt.fate === 'unknown')
      await ledger.stragglers.save({ ...record, at: record.attempt.at });
    const attempt = beginAttempt(step, randomUUID(), clock());
    const sending = { ...record, owed: true, attempt };
    if (name === 'block') await ledger.records.save(sending);
    // `tripline release` and a daemon may both be here, and only one may send.
    else if (!(await ledger.records.replace(record, sending))) return { record, attempt };

    const result = await endpoint.deliver(action, valuesOf(record), attempt.key);
    const sent = endAttempt(record, attempt, result);
    await ledger.records.save(sent);
    if (result.fate === 'unsent') throw new Error(result.fault);
    return { record: sent, attempt: sent.attempt };
  }

  return {
    needsNotes: true,
    useNotes(opened) {
      notes = opened;
    },
    block: enforce,
    release: (contract) => enforce({ contract, tables: [], checkers: [], exempt: [], reason: '' }),
    async held() {
      await catchStragglers();
      const records = await ledger.records.all();
      // The ledger is Tripline's own, so this is what tells a sweep that the service is down.
      if (records[0]) await endpoint.read(valuesOf(records[0]));
      const held = new Map<string, Hold>();
      for (const { table, holds } of records) {
        for (const { contract, memo } of holds) {
          const tables = [...(held.get(contract)?.tables ?? []), table];
          held.set(contract, { contract, tables, ...(memo !== undefined && { memo }) });
        }
      }
      return [...held.values()];
    },
    preview(block) {
      const { block: action, exempt } = settings;
      const preview: Preview = {
        blocked: ['whomever the service shuts out'],
        spared: namesSpared ? reasonsToSpare(block, exempt) : [],
        unblockable: [],
      };
      try {
        preview.steps = tasksFor(block, exempt, []).map(({ record: { table }, holds }) => {
          const values = valuesOf({ table, holds });
          const [url] = endpoint.prepare(action, values);
          const used = Object.entries(values).filter(([name]) => namesIn(action).includes(name));
          const given = used.map(([name, value]) => `, ${name} ${JSON.stringify(value)}`).join('');
          return `Send ${action.method} to ${url.origin} for ${tableLabel(table)}${action.repeat ? '' : ', once'}${given}.`;
        });
      } catch (error) {
        preview.refusal = describeError(error);
      }
      return Promise.resolve(preview);
    },
    /** Only the read-back is tried: the other requests would act. */
    async diagnose() {
      const findings: Finding[] = [];
      if (settings.restore && !namesSpared) {
        const message =
          'block uses neither {{spared}} nor {{checkers}}. The service itself must spare the checks, or access never returns.';
        findings.push(finding('warning', message));
      }
      try {
        const probe = 'tripline_probe';
        const holds = [{ contract: probe, checkers: [probe], exempt: [probe], reason: probe }];
        const state = await endpoint.read(valuesOf({ table: { database: probe, schema: probe, name: probe }, holds }));
        return [PROBE_FINDINGS[state ?? 'none'], ...findings];
      } catch (error) {
        return [finding('error', describeError(error)), ...findings];
      }
    },
    close: () => endpoint.close(),
  };
}
