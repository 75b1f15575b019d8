import { WORST_FIRST, type Status } from '../../breaker/state.ts';
import type { CheckResult } from '../../checks/result.ts';
import { groupBy } from '../../text/lists.ts';
import { formatInstant } from '../../time/instant.ts';
import { columns, indent, paint, plain, table, type Style } from '../shared/output.ts';

const STATUSES: Record<Status, { word: string; style: Style }> = {
  fail: { word: 'failed', style: 'red' },
  error: { word: 'could not run', style: 'magenta' },
  warn: { word: 'warned', style: 'yellow' },
  learning: { word: 'learning', style: 'cyan' },
  skipped: { word: 'skipped', style: 'dim' },
  pass: { word: 'passed', style: 'green' },
};
const LONGEST_SQL = 400;
const WIDEST_CELL = 32;
/** Of a whole row. It lets the last of a few columns be wider, as why a record cannot be decoded is. */
const WIDEST_ROW = 160;
const MOST_SAMPLE_COLUMNS = 8;

const badge = (status: Status): string => paint('bold', paint(STATUSES[status].style, status.toUpperCase().padEnd(5)));

/** `2 failed, 28 passed`. */
export function tally(counts: Partial<Record<Status, number>>): string {
  const parts = WORST_FIRST.flatMap((status) =>
    counts[status] ? paint(STATUSES[status].style, `${counts[status]} ${STATUSES[status].word}`) : [],
  );
  return parts.join(', ') || 'none run';
}

export function countStatuses(results: CheckResult[]): Partial<Record<Status, number>> {
  return Object.fromEntries(
    WORST_FIRST.map((status) => [status, results.filter((each) => each.status === status).length]),
  );
}

export function renderTotal({ id, version }: { id: string; version: string }, results: CheckResult[]): string {
  return `${paint('bold', plain(id))} ${plain(version)}: ${tally(countStatuses(results))}`;
}

/** A result from the daemon says when it was measured. */
type Shown = CheckResult & { at?: string };

/** Says so of a result on the whole table, with its time if later runs have left it standing. A range is in the message. */
function wholeTable({ coverage, at }: Shown, latest: string): string[] {
  if (coverage?.scope !== 'table') return [];
  return [at !== undefined && at < latest ? `whole table, as of ${formatInstant(at)}` : 'whole table'];
}

/** Failures first and in full. Passes are listed only on request. */
export function renderResults(results: Shown[], verbose: boolean): string[] {
  const latest = results.reduce((most, { at = '' }) => (at > most ? at : most), '');
  const covers = (result: Shown): string[] => wholeTable(result, latest);
  return WORST_FIRST.flatMap((status) => {
    const group = results.filter((result) => result.status === status);
    if (status === 'fail' || status === 'warn')
      return group.flatMap((result) => inFull(result, covers(result), verbose));
    if (group.length === 0 || (status === 'pass' && !verbose)) return [];
    if (status !== 'pass' && !verbose) return byMessage(status, group);
    const said = (result: Shown): string => [result.message, ...covers(result).map((words) => `(${words})`)].join(' ');
    return [
      ...columns(group.map((result) => [badge(status), plain(result.id), paint('dim', plain(said(result)))])),
      '',
    ];
  });
}

function inFull(
  { id, status, expected, message, samples, sql, window, cause }: CheckResult,
  covers: string[],
  verbose: boolean,
): string[] {
  const facts = [
    ...(window ? [['window', `${formatInstant(window.start)} to ${formatInstant(window.end)}`]] : []),
    ['expected', plain(expected)],
    ['actual', plain(message)],
    ...(cause ? [['cause', paint('bold', plain(cause.summary))]] : []),
    ...(cause && (verbose || cause.where.length <= LONGEST_SQL) ? [['its rows', plain(cause.where)]] : []),
    ...covers.map((words) => ['covers', words]),
    ...renderSamples(samples ?? []).map((line, index) => [index === 0 ? 'samples' : '', line]),
  ];
  if (sql !== undefined)
    facts.push([
      'find them',
      verbose || sql.length <= LONGEST_SQL ? plain(sql) : paint('dim', '--verbose prints the query'),
    ]);
  const lines = columns(facts.map(([label = '', text = '']) => [paint('dim', label), text]));
  return [`${badge(status)}  ${paint('bold', plain(id))}`, ...indent(lines, 7), ''];
}

/** One outage spoils every check, and is said once. */
function byMessage(status: Status, results: CheckResult[]): string[] {
  return [...groupBy(results, ({ message }) => message)].flatMap(([message, group]) => {
    const ids = group.map(({ id }) => id);
    const names = ids.length > 3 ? `${ids.slice(0, 2).join(', ')} and ${ids.length - 2} more` : ids.join(', ');
    return [`${badge(status)}  ${plain(names)}`, ...indent([plain(message)], 7), ''];
  });
}

function renderSamples(samples: Record<string, string | null>[]): string[] {
  const names = Object.keys(samples[0] ?? {}).slice(0, MOST_SAMPLE_COLUMNS);
  const cell = (value: string | null, at: number): string => {
    const widest = Math.max(WIDEST_CELL, at === names.length - 1 ? WIDEST_ROW - at * WIDEST_CELL : 0);
    if (value === null) return paint('dim', 'NULL');
    const text = plain(value === value.trim() && value !== '' ? value : JSON.stringify(value));
    return text.length > widest ? `${text.slice(0, widest - 1)}…` : text;
  };
  const rows = samples.map((sample) => names.map((name, at) => cell(sample[name] ?? null, at)));
  return names.length === 0 ? [] : table(names.map(plain), rows);
}

/** XML 1.0 has no way to write most control characters, so they are replaced. */
function escapeXml(text: string): string {
  return text
    .replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, '\ufffd')
    .replace(/[&<>"\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}

const ELEMENTS = {
  fail: 'failure',
  error: 'error',
  skipped: 'skipped',
  learning: 'skipped',
  warn: 'system-out',
  pass: undefined,
};

export function renderJunit(contract: string, results: CheckResult[]): string[] {
  const count = (element: string): number => results.filter(({ status }) => ELEMENTS[status] === element).length;
  const totals = `tests="${results.length}" failures="${count('failure')}" errors="${count('error')}" skipped="${count('skipped')}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="tripline" ${totals}>`,
    `  <testsuite name="${escapeXml(contract)}" ${totals}>`,
    ...results.map((result) => `    ${testCase(contract, result)}`),
    '  </testsuite>',
    '</testsuites>',
  ];
}

function testCase(contract: string, { id, clause, status, expected, message, sql, cause }: CheckResult): string {
  const start = `<testcase classname="${escapeXml(`${contract}.${clause}`)}" name="${escapeXml(id)}"`;
  const element = ELEMENTS[status];
  if (!element) return `${start}/>`;
  const blame = cause ? [`cause: ${cause.summary}`, `its rows: ${cause.where}`] : [];
  const body = escapeXml([`expected: ${expected}`, `actual: ${message}`, ...blame, sql].filter(Boolean).join('\n'));
  const attribute = status === 'warn' ? '' : ` message="${escapeXml(message)}"`;
  return `${start}><${element}${attribute}>${body}</${element}></testcase>`;
}
