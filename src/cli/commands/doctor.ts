import { InputError } from '../../contract/problem.ts';
import type { Exception } from '../../enforce/enforcer.ts';
import { examine, type Examination } from '../../features/doctor/doctor.ts';
import type { HidingPlan, HidingPreview } from '../../features/doctor/hiding.ts';
import { planContract, type ContractPlan, type EnforcerPlan } from '../../features/doctor/plan.ts';
import { inventoryReader, stampFiles } from '../../loop/contracts/inventory.ts';
import { listNames } from '../../text/lists.ts';
import { quantity } from '../../text/words.ts';
import { finding, tableLabel, type Finding } from '../../warehouse/warehouse.ts';
import type { Configured } from '../shared/options.ts';
import {
  columns,
  EXIT,
  indent,
  paint,
  plain,
  remark,
  report,
  type ExitCode,
  type Formatted,
} from '../shared/output.ts';
import { withConfig } from '../shared/runtime.ts';

const STYLES = { ok: 'green', warning: 'yellow', error: 'red' } as const;

export function doctor(options: Configured & Formatted & { notify: boolean }): Promise<ExitCode> {
  return withConfig(options, async (config) => {
    const examinations: Examination[] = [];
    for await (const examination of examine(config, options.notify)) {
      examinations.push(examination);
      if (options.format === 'text') report(options, undefined, () => render(examination));
    }

    const count = (wanted: Finding['level']): number =>
      examinations.flatMap(findingsOf).filter(({ level }) => level === wanted).length;
    const [errors, warnings] = [count('error'), count('warning')];
    report(options, { errors, warnings, examinations }, () => [
      `${quantity(errors, 'error')}, ${quantity(warnings, 'warning')}.`,
    ]);
    if (errors === 0) return EXIT.ok;
    return examinations.some(({ subject, findings }) => subject === 'file' && findings[0]?.level === 'error')
      ? EXIT.badInput
      : EXIT.noVerdict;
  });
}

const named = ({ who, why }: Exception): string => `${who} (${why})`;

function describeHidingPlan({ limit, rules, windows, blocking }: HidingPlan): string[] {
  return [
    rules.length > 0 && `Would hide the rows that break these, up to ${limit}% of a table: ${rules.join(', ')}.`,
    windows.length > 0 && `Would hide a window that fails these: ${windows.join(', ')}.`,
    blocking.length > 0 && `Would block if one of these failed: ${listNames(blocking)}.`,
  ].filter((line) => typeof line === 'string');
}

function findingsOfHiding({ hidden, unblockable }: HidingPreview): Finding[] {
  const { tables = [], closed = [], refusal } = hidden ?? {};
  return [
    tables.length > 0 && finding('ok', `Would filter ${tables.map(tableLabel).join(', ')}.`),
    closed.length > 0 &&
      finding('ok', `Would block these, since the filter would not hold there: ${closed.map(tableLabel).join(', ')}.`),
    refusal !== undefined && finding('warning', refusal),
    ...unblockable.map((each) => finding('warning', `Would still get the bad rows: ${named(each)}.`)),
  ].filter((each) => each !== false);
}

function findingsOf({ findings, previews = [], hiding }: Examination): Finding[] {
  return [
    ...findings,
    ...(hiding ? describeHidingPlan(hiding).map((line) => finding('ok', line)) : []),
    ...previews.flatMap(({ enforcer, blocked, spared, unblockable, refusal, hiding: filter }): Finding[] => {
      const say = (level: Finding['level'], text: string): Finding => ({ level, message: `${enforcer}: ${text}` });
      if (refusal) return [say('error', `A block would fail. ${refusal}`)];
      return [
        ...(filter ? findingsOfHiding(filter).map(({ level, message }) => say(level, message)) : []),
        say('ok', `Would lose access${hiding ? ' in a block' : ''}: ${blocked.join(', ') || 'nobody'}.`),
        ...(spared.length > 0 ? [say('ok', `Would keep it: ${spared.map(named).join(', ')}.`)] : []),
        ...unblockable.map((each) => say('warning', `Could not be blocked: ${named(each)}.`)),
      ];
    }),
  ];
}

function render(examination: Examination): string[] {
  const rows = findingsOf(examination).flatMap(({ level, message }) =>
    message.split('\n').map((line) => [paint(STYLES[level], level.padEnd('warning'.length)), plain(line)]),
  );
  return [`${examination.subject} ${paint('bold', plain(examination.name))}`, ...indent(columns(rows)), ''];
}

export function plan(id: string | undefined, options: Configured & Formatted): Promise<ExitCode> {
  return withConfig(options, async (config) => {
    const inventory = await inventoryReader(config)(await stampFiles(config));
    const listings = inventory.listings.filter((each) => id === undefined || each.id === id);
    const badFiles = inventory.badFiles.filter((each) => id === undefined || listings.length === 0 || each.id === id);
    for (const { message } of badFiles) remark(message);
    if (listings.length === 0) {
      const which = id === undefined ? '' : ` with the id "${id}"`;
      throw new InputError(`There is no usable contract${which} in ${config.contracts}.`);
    }

    const plans: ContractPlan[] = [];
    for (const listing of listings) plans.push(await planContract(config, listing));
    report(options, { plans }, () => [...plans.flatMap(renderPlan), 'Nothing was changed.']);
    if (badFiles.length > 0) return EXIT.badInput;
    const parts = plans.flatMap((each) => [each, ...each.enforcers]);
    return parts.some(({ faults }) => faults.length > 0) ? EXIT.noVerdict : EXIT.ok;
  });
}

const faultLine = (fault: string): string => paint('red', plain(fault));

function renderPlan({ contract, version, enforces, faults, hiding, enforcers }: ContractPlan): string[] {
  const observing = enforces ? '' : paint('yellow', '  only observes; this is what it would do once it enforces');
  const none = 'No enforcer is bound to its warehouse, so no engine is told anything.';
  return [
    `${paint('bold', plain(contract))} ${plain(version)}${observing}`,
    ...indent([
      ...faults.map(faultLine),
      ...(hiding ? describeHidingPlan(hiding).map(plain) : []),
      ...(enforcers.length > 0 ? enforcers.flatMap(renderEnforcer) : [none]),
    ]),
    '',
  ];
}

function renderEnforcer({ enforcer, block, hiding, access, faults }: EnforcerPlan): string[] {
  const section = (when: string, lines: string[]): string[] => [
    `${paint('bold', plain(enforcer))}, ${when}:`,
    ...indent(lines.map(plain)),
  ];
  const onBreach = block &&
    !block.refusal && [
      ...(block.steps ?? []),
      `Would lose access: ${block.blocked.join(', ') || 'nobody'}.`,
      ...(block.spared.length > 0 ? [`Would keep it: ${block.spared.map(named).join(', ')}.`] : []),
      ...(block.unblockable.length > 0 ? [`Could not be blocked: ${block.unblockable.map(named).join(', ')}.`] : []),
    ];
  return [
    ...(access ? section('at all times', access.length > 0 ? access : ['No masks or filters.']) : []),
    ...(hiding
      ? section('to hide rows', [...(hiding.steps ?? []), ...findingsOfHiding(hiding).map(({ message }) => message)])
      : []),
    ...(onBreach ? section(hiding ? 'to block' : 'on a breach', onBreach) : []),
    ...faults.map((fault) => faultLine(`${enforcer}: ${fault}`)),
  ];
}
