import { stripVTControlCharacters, styleText } from 'node:util';
import type { Status } from '../../breaker/state.ts';
import { plain } from '../../text/words.ts';
import { formatDuration, SECOND } from '../../time/duration.ts';

export { plain };

export const EXIT = { ok: 0, breach: 1, badInput: 2, noVerdict: 3 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export function exitCodeOf(results: { status: Status }[]): ExitCode {
  const has = (...statuses: Status[]): boolean => results.some(({ status }) => statuses.includes(status));
  if (has('fail')) return EXIT.breach;
  return has('error') || !has('pass', 'warn') ? EXIT.noVerdict : EXIT.ok;
}

export type Style = Parameters<typeof styleText>[0];

export interface Formatted {
  format: string;
}

/** Colours text when standard output is a terminal that shows colour. */
export function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

/** Prints `data` as JSON, or `lines` for a person. */
export function report({ format }: Formatted, data: unknown, lines: () => string[]): void {
  process.stdout.write(`${format === 'json' ? JSON.stringify(data, undefined, 2) : lines().join('\n')}\n`);
}

/** Says something on standard error, where it stays out of a pipe. */
export function remark(text: string): void {
  process.stderr.write(`${text.split('\n').map(plain).join('\n')}\n`);
}

export function indent(lines: string[], width = 2): string[] {
  return lines.map((line) => line && ' '.repeat(width) + line);
}

/** Lines up cells, which may be painted, in columns. */
export function columns(rows: string[][]): string[] {
  const width = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_, at) => rows.reduce((most, row) => Math.max(most, width(row[at])), 0));
  return rows.map((row) =>
    row
      .map((cell, at) => cell + ' '.repeat((widths[at] ?? 0) - width(cell)))
      .join('  ')
      .trimEnd(),
  );
}

export function table(headings: string[], rows: string[][]): string[] {
  return columns([headings.map((heading) => paint('dim', heading)), ...rows]);
}

/** `3m ago`, or `in 2h`. */
export function relativeTime(time: string): string {
  const ahead = Math.round((Date.parse(time) - Date.now()) / SECOND) * SECOND;
  if (ahead === 0) return 'now';
  return ahead > 0 ? `in ${formatDuration(ahead)}` : `${formatDuration(-ahead)} ago`;
}
