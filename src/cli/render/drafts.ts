import type { Drafted, Drafts } from '../../authoring/infer/drafts.ts';
import { groupBy, listNames } from '../../text/lists.ts';
import { capitalise, quantity } from '../../text/words.ts';
import { columns, indent, paint, plain } from '../shared/output.ts';

const TALLIES: Record<Drafted['outcome'], string> = {
  drafted: 'drafted',
  extended: 'added to',
  unchanged: 'with nothing to add',
  kept: 'with a contract already, to which --add would add rules',
  failed: 'failed',
};

/** What became of each table, and then what a person should look at. */
export function renderDrafts({ tables, unreadable }: Drafts): string[] {
  const review = tables.flatMap((each) =>
    each.outcome === 'failed' ? [] : each.review.map((point, at) => [at === 0 ? plain(each.id) : '', plain(point)]),
  );
  const byOutcome = groupBy(tables, ({ outcome }) => outcome);
  const tally = [...byOutcome].map(([outcome, { length }]) => `${length} ${TALLIES[outcome]}`).join(', ');
  return [
    ...(tables.length > 1
      ? [
          ...columns(tables.map((each) => [plain(each.table), outcomeOf(each)])),
          '',
          `${quantity(tables.length, 'table')}: ${tally}.`,
        ]
      : tables.map((each) => capitalise(outcomeOf(each)).replace(/\.?$/, '.'))),
    ...(unreadable.length > 0
      ? [`Not read, as \`tripline validate\` will explain: ${plain(listNames(unreadable))}.`]
      : []),
    ...(review.length > 0 ? ['', 'To review:', ...indent(columns(review))] : []),
  ];
}

function outcomeOf(drafted: Drafted): string {
  if (drafted.outcome === 'failed') return `${paint('red', 'failed')}: ${plain(drafted.error)}`;
  const { outcome, id, file, checksAdded = 0 } = drafted;
  if (file === undefined) return `drafted as ${plain(id)}`;
  return plain(
    {
      drafted: `wrote ${file}`,
      extended: `added ${checksAdded > 0 ? `${quantity(checksAdded, 'check')} ` : ''}to ${file}`,
      unchanged: `nothing to add to ${file}`,
      kept: `kept ${file}`,
    }[outcome],
  );
}
