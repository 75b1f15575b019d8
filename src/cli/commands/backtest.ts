import { writeFile } from 'node:fs/promises';
import { loadContract } from '../../contract/load.ts';
import { formatProblem, InputError } from '../../contract/problem.ts';
import { backtest as replay } from '../../operations/backtest.ts';
import type { SourceChoice } from '../../operations/source.ts';
import type { SurroundingsChoice } from '../../operations/surroundings.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { DAY } from '../../time/duration.ts';
import { parseInstant } from '../../time/instant.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { type Formatted, plural, remark, report } from '../output.ts';
import { renderBacktest } from '../render/backtest.ts';
import { renderBacktestPage } from '../render/backtest-page.ts';
import { storyOf } from '../render/backtest-story.ts';

export interface BacktestOptions extends Formatted, SourceChoice, SurroundingsChoice {
  from?: string;
  to?: string;
  html?: string;
}

export async function backtest(file: string, options: BacktestOptions): Promise<ExitCode> {
  const contract = await loadContract(file, { variables: process.env });
  const instant = (name: 'from' | 'to', otherwise: number): Date => {
    const time =
      options[name] === undefined ? new Date(otherwise) : parseInstant(options[name], contract.settings.timezone);
    if (!time) throw new InputError(`--${name} must be a date or time, such as 2026-01-15 or 2026-01-15T12:00:00Z.`);
    return time;
  };
  const to = instant('to', Date.now());
  const from = instant('from', to.getTime() - 90 * DAY);
  if (from >= to) throw new InputError('--from must be before --to.');
  for (const warning of contract.warnings) remark(`warning: ${formatProblem(warning)}`);

  const range = { from: from.getTime(), to: to.getTime() };
  const found = await replay(contract, { ...options, range, now: new Date(), onProgress });
  const story = () => storyOf(contract, range, found);
  const { id, version } = contract;
  report(options, { contract: id, version, from, to, ...found }, () => renderBacktest(story(), process.stdout.columns));

  if (options.html !== undefined) {
    await writeFile(options.html, renderBacktestPage(story())).catch((error: unknown) => {
      throw new InputError(`The report could not be written: ${describeError(error)}. Check --html.`);
    });
    remark(`Wrote ${options.html}`);
  }
  return EXIT.ok;
}

function onProgress(done: number, total: number): void {
  const text = done === 0 ? `Replaying ${plural(total, 'drift check')}...` : `Replayed ${done} of ${total}`;
  if (process.stderr.isTTY) process.stderr.write(`\r\u001b[K${done < total ? text : ''}`);
  else remark(text);
}
