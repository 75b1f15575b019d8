import { worstFirst } from '../../../breaker/state.ts';
import type { ContractView, IncidentView, ResultView } from '../../../loop/views.ts';

export type Tone = 'good' | 'warn' | 'bad' | 'blind' | 'info' | 'idle';
export interface Label {
  tone: Tone;
  text: string;
}

export const STATUSES: Record<ResultView['status'], Label> = {
  fail: { tone: 'bad', text: 'failed' },
  error: { tone: 'blind', text: 'could not run' },
  warn: { tone: 'warn', text: 'warned' },
  learning: { tone: 'info', text: 'learning' },
  skipped: { tone: 'idle', text: 'skipped' },
  pass: { tone: 'good', text: 'passed' },
};

export function stateLabel({ state, blind, checks, upstreamHolds }: ContractView): Label {
  if (state === 'tripped') return { tone: 'bad', text: 'Tripped' };
  if (state === 'recovering') return { tone: 'warn', text: 'Recovering' };
  if (checks.fail > 0) return { tone: 'warn', text: 'Failing' };
  if (upstreamHolds.length > 0) return { tone: 'warn', text: 'Held' };
  if (blind) return { tone: 'blind', text: 'Blind' };
  if (checks.pass + checks.warn === 0) return { tone: 'idle', text: 'No verdict' };
  return { tone: 'good', text: 'Healthy' };
}

/** 0 is the most urgent. */
export function urgency(contract: ContractView): number {
  const { access, account, state, blind, checks, problem } = contract;
  return [
    account.status === 'block-failed' || account.status === 'restore-failed',
    access === 'blocked' && state === 'tripped',
    access === 'blocked',
    state !== 'healthy' || account.status !== 'open',
    blind || problem !== null,
    checks.fail + checks.warn > 0,
    true,
  ].indexOf(true);
}

export function incidentLabel({ state, resolution, acknowledgedAt, holding }: IncidentView): Label {
  if (state === 'open') return acknowledgedAt ? { tone: 'warn', text: 'Acknowledged' } : { tone: 'bad', text: 'Open' };
  if (holding > 0) return { tone: 'warn', text: 'Still holding' };
  if (resolution === 'accepted') return { tone: 'good', text: 'Accepted' };
  if (resolution === 'repaired') return { tone: 'good', text: 'Resolved' };
  return { tone: 'idle', text: resolution === 'released' ? 'Released' : 'Withdrawn' };
}

interface CheckSummary {
  /** Its worst result, and of those the latest window's. */
  result: ResultView;
  /** Its other windows that did not pass. */
  others: ResultView[];
}

/** One entry for each check, worst first and otherwise in the contract's order. */
export function checksOf(results: ResultView[]): CheckSummary[] {
  const checks = new Map<string, CheckSummary>();
  for (const result of results.toSorted(worstFirst)) {
    const check = checks.get(result.id);
    if (!check) {
      checks.set(result.id, { result, others: [] });
      continue;
    }
    const later =
      result.status === check.result.status && (result.window?.start ?? '') > (check.result.window?.start ?? '');
    const other = later ? check.result : result;
    if (later) check.result = result;
    if (other.status === 'fail' || other.status === 'warn') check.others.push(other);
  }
  return [...checks.values()];
}
