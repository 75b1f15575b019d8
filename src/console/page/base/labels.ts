import { worstFirst } from '../../../breaker/state.ts';
import type { IncidentView } from '../../../loop/incident-views.ts';
import { stateLabel as labelAt } from '../../../loop/standing.ts';
import type { ContractView, ResultView } from '../../../loop/views.ts';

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

export const stateLabel = (contract: ContractView): Label => labelAt(contract, Date.now());

export function incidentLabel({ state, resolution, acknowledgedAt, holding }: IncidentView): Label {
  if (state === 'open') return acknowledgedAt ? { tone: 'warn', text: 'Acknowledged' } : { tone: 'bad', text: 'Open' };
  if (holding > 0) return { tone: 'warn', text: 'Still holding' };
  if (resolution === 'accepted') return { tone: 'good', text: 'Accepted' };
  if (resolution === 'relaxed') return { tone: 'warn', text: 'Relaxed' };
  if (resolution === 'edited') return { tone: 'info', text: 'Edited' };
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
