import { drift } from '../../checks/kinds/drift.ts';
import type { CheckResult } from '../../checks/result.ts';
import { planChecks } from '../../checks/run/plan.ts';
import { runChecks, type RunOptions } from '../../checks/run/run.ts';
import { parseContract } from '../../contract/load.ts';
import { groupBy } from '../../text/lists.ts';
import { quantity } from '../../text/words.ts';
import { DAY } from '../../time/duration.ts';
import { WarehouseError } from '../../warehouse/warehouse.ts';
import type { Proposal, TableProfile } from './model.ts';

const BACKTEST = 182 * DAY;
/** Four of each weekday. */
const FEWEST_WINDOWS = 28;

interface Trial extends Pick<RunOptions, 'warehouse' | 'schema' | 'now'> {
  profile: TableProfile;
  render: (proposals: Proposal[]) => string;
}

const isDrift = ({ kind }: { kind: string }): boolean => drift.names.includes(kind);

async function run(
  proposals: Proposal[],
  trial: Trial,
  range?: RunOptions['range'],
): Promise<(proposal: Pick<Proposal, 'kind' | 'column'>) => CheckResult[]> {
  const contract = parseContract(trial.render(proposals), 'the draft');
  const only = range && new Set(planChecks(contract).flatMap((check) => (isDrift(check) ? check.id : [])));
  const { results } = await runChecks(contract, { ...trial, range, only });
  const lost = results.find(({ reason }) => reason === 'connection' || reason === 'timeout' || reason === 'locked');
  if (lost?.reason) throw new WarehouseError(lost.reason, `The draft could not be tried: ${lost.message}`);

  // A volume check may name its time column, but stands on the table.
  const keyOf = ({ kind, column }: { kind: string; column?: string }): string =>
    `${kind} ${kind === 'volume' ? '' : (column ?? '')}`;
  const found = groupBy(results, keyOf);
  return (proposal) => found.get(keyOf(proposal)) ?? [];
}

/** Lets each drift rule block if it would never have tripped in the table's own history. */
export async function backtestProposals(proposals: Proposal[], trial: Trial): Promise<Proposal[]> {
  const { rhythm } = trial.profile;
  if (!rhythm || !proposals.some(isDrift)) return proposals;
  // The newest day may be cut short, if the table is a copy.
  const to = Math.floor(Date.parse(rhythm.newest) / DAY) * DAY;
  const strict = proposals.map((each) => (isDrift(each) ? { ...each, warning: false } : each));
  const resultsOf = await run(strict, trial, { from: to - BACKTEST, to });
  return proposals.map((proposal) => {
    if (!isDrift(proposal)) return proposal;
    const judged = resultsOf(proposal).filter(({ status }) => ['pass', 'warn', 'fail'].includes(status));
    const failed = judged.filter(({ status }) => status === 'fail').length;
    const windows = quantity(judged.length, 'past window');
    const clean = failed === 0 && judged.length >= FEWEST_WINDOWS;
    const outcome = clean
      ? `None of ${windows} would have failed.`
      : `It only warns, since ${failed > 0 ? `${failed} of ${windows} would have failed` : `${windows} are too few to try it on`}.`;
    return { ...proposal, warning: !clean, reason: `${proposal.reason} ${outcome}` };
  });
}

/** Each turns a promise that a topic's registered schema must keep too into one about its records alone. */
const OF_RECORDS_ALONE: ((proposal: Proposal) => Proposal)[] = [
  (each) => {
    if (each.kind !== 'required' || each.place !== 'property') return each;
    const reason = `${each.reason} It is not required, since the registered schema lets some fields be null.`;
    return { ...each, kind: 'nullValues', place: 'quality', keys: { metric: 'nullValues', mustBe: 0 }, reason };
  },
  (each) => {
    if (each.kind !== 'invalidValues' || each.place !== 'quality' || each.warning) return each;
    const reason = `${each.reason} It only warns, since an enum of the registered schema has values that were not seen.`;
    return { ...each, warning: true, reason };
  },
];

/** Runs the draft, and takes back what does not hold. No result's message is copied, since it may quote a value. */
export async function checkProposals(drafted: Proposal[], trial: Trial): Promise<Proposal[]> {
  let [proposals, resultsOf] = [drafted, await run(drafted, trial)];
  const departuresIn = (results: typeof resultsOf): number => results({ kind: 'registered' })[0]?.value ?? 0;
  for (const loosen of OF_RECORDS_ALONE) {
    if (departuresIn(resultsOf) === 0) break;
    const looser = proposals.map(loosen);
    const results = await run(looser, trial);
    if (departuresIn(results) < departuresIn(resultsOf)) [proposals, resultsOf] = [looser, results];
  }
  const has = (proposal: Proposal, ...statuses: string[]): boolean =>
    resultsOf(proposal).some(({ status }) => statuses.includes(status));
  return proposals.map((proposal): Proposal => {
    const { column, kind, place, reason } = proposal;
    if (isDrift(proposal) || place === 'sla') {
      if (has(proposal, 'fail'))
        return { ...proposal, warning: true, reason: `${reason} It fails at present, so it only warns.` };
      if (!has(proposal, 'error')) return proposal;
    } else if (place === 'note' || !has(proposal, 'fail', 'warn', 'error', 'skipped')) return proposal;
    const broken = kind === 'closed' ? 'not every column is declared' : 'some rows break it';
    const cause = has(proposal, 'fail', 'warn') ? broken : 'it could not be checked';
    return { column, kind, place: 'note', keys: {}, reason: `A ${kind} rule is left out, since ${cause}.` };
  });
}
