import { writeFile } from 'node:fs/promises';
import { backtest as replay } from '../../authoring/backtest.ts';
import type { RunChoice } from '../../authoring/check.ts';
import { InputError } from '../../contract/problem.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { quantity } from '../../text/words.ts';
import { DAY } from '../../time/duration.ts';
import { renderBacktest, storyOf } from '../render/backtest.ts';
import { renderBacktestPage } from '../render/backtest-page.ts';
import { timeOption } from '../shared/options.ts';
import { remark, report, type Formatted } from '../shared/output.ts';
import { contractToRun } from './check.ts';

interface BacktestOptions extends Formatted, RunChoice {
  from?: string;
  to?: string;
  html?: string;
}

export async function backtest(file: string, options: BacktestOptions): Promise<void> {
  const contract = await contractToRun(file);
  const zone = contract.settings.timezone;
  const to = timeOption('--to', options.to, zone) ?? new Date();
  const from = timeOption('--from', options.from, zone) ?? new Date(to.getTime() - 90 * DAY);
  if (from >= to) throw new InputError('--from must be before --to.');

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
}

function onProgress(done: number, total: number): void {
  const text = done === 0 ? `Replaying ${quantity(total, 'check')}...` : `Replayed ${done} of ${total}`;
  if (process.stderr.isTTY) process.stderr.write(`\r\u001b[K${done < total ? text : ''}`);
  else remark(text);
}
