import { InputError } from '../../contract/problem.ts';
import type { DeadLetterPage, ReplayView } from '../../features/filter/views.ts';
import { contractPath } from '../../http/url.ts';
import { formatCount, quantity } from '../../text/words.ts';
import { MINUTE } from '../../time/duration.ts';
import { callDaemon } from '../shared/client.ts';
import { plain, report, table, type Formatted } from '../shared/output.ts';

interface Options extends Formatted {
  topic?: string;
  limit: string;
  cursor?: string;
  replay: boolean;
  reason?: string;
  dryRun: boolean;
  outOfOrder: boolean;
}

async function deadLetters(id: string, options: Options): Promise<void> {
  const { topic, limit, cursor, reason, dryRun, outOfOrder } = options;
  const path = `${contractPath(id)}/dead-letters`;
  if (options.replay) {
    if (cursor !== undefined || limit !== '100')
      throw new InputError('--replay takes all the dead letters, so it goes with neither --limit nor --cursor.');
    const body = { topic, reason, dryRun, outOfOrder };
    const view = await callDaemon<ReplayView>('POST', `${path}/replay`, { body, timeout: 10 * MINUTE });
    report(options, view, () => renderReplay(view));
    return;
  }
  if (dryRun || outOfOrder || reason !== undefined)
    throw new InputError('--reason, --dry-run and --out-of-order go with --replay.');
  const page = await callDaemon<DeadLetterPage>('GET', path, { query: { topic, limit, cursor }, timeout: 2 * MINUTE });
  report(options, page, () => renderPage(page));
}

export { deadLetters as 'dead-letters' };

function renderPage({ topic, from, deadLetters: letters, next }: DeadLetterPage): string[] {
  if (letters.length === 0) return [`No dead letters wait in ${topic}.`];
  const rows = letters.map(({ partition, offset, origin, at, checks, reason }) => [
    `${partition}:${offset}`,
    `${origin.partition}:${origin.offset}`,
    at ?? '-',
    plain([checks.join(', '), reason].filter(Boolean).join(': ')),
  ]);
  return [
    `Dead letters in ${topic}, from ${from}, by partition and offset:`,
    '',
    ...table(['AT', 'FROM', 'TIME', 'WHY'], rows),
    ...(next === null ? [] : ['', `There are more. Add --cursor ${next}.`]),
  ];
}

function renderReplay({ topic, to, dryRun, forwarded, stillBad, foreign, more }: ReplayView): string[] {
  const [went, stayed] = dryRun ? ['would go', 'would stay'] : ['went', 'stayed'];
  return [
    `${quantity(forwarded, 'dead letter')} ${went} to ${to}, and ${formatCount(stillBad)} ${stayed} in ${topic}.`,
    ...(foreign > 0 ? [`Passed over ${quantity(foreign, 'record')} that the filter did not write.`] : []),
    ...(more ? [`It ran out of time before the end.${dryRun ? '' : ' Run it again.'}`] : []),
  ];
}
