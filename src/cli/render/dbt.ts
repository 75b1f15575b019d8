import type { DbtNode } from '../../features/dbt/project.ts';
import type { ContractDetail } from '../../loop/views.ts';
import { quantity, shellWord } from '../../text/words.ts';

const MOST_NAMED = 20;

export function listNodes(nodes: DbtNode[]): string {
  const names = nodes.map(({ name }) => name).sort();
  const more = names.length > MOST_NAMED ? `, and ${quantity(names.length - MOST_NAMED, 'other')}` : '';
  return names.slice(0, MOST_NAMED).join(', ') + more;
}

export function listFailures({ results }: ContractDetail): string[] {
  return results
    .filter(({ status }) => status === 'fail' || status === 'error')
    .map(({ id, message, cause }) => `  ${id}: ${message}${cause ? `. Cause: ${cause.summary}` : ''}`);
}

/** What ends the hold on a contract with these nodes. */
export function adviseOnHold({ id, upstreamHolds }: ContractDetail, nodes: DbtNode[]): string {
  const origins = [...new Set(upstreamHolds.map(({ contract }) => contract))].join(', ');
  const first = upstreamHolds.every(({ repaired }) => repaired) ? 'Run' : 'After the repair, run';
  const own = nodes.filter(({ rows }) => rows !== 'given');
  const kept = own.filter(({ rows }) => rows === 'kept');
  const held = `${id} is held, as it may have bad rows from ${origins}.`;
  if (nodes.every(({ rows }) => rows === 'none')) return `${held} It returns with the tables under it.`;
  if (own.length === 0 || kept.some(({ refreshable }) => !refreshable))
    return `${held} dbt cannot rebuild it. Once its rows are right, run: tripline override ${shellWord(id)} clear --only hold`;
  const select = own.map(({ name }) => shellWord(`${name}+`)).join(' ');
  const why = kept.length > 0 ? ' Adding rows does not remove those.' : '';
  const refresh = own.some(({ refreshable }) => refreshable) ? ' --full-refresh' : '';
  return `${held}${why} ${first}: tripline dbt build --select ${select}${refresh}`;
}
