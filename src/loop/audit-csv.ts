import { CSV_START, csvLine } from '../text/csv.ts';
import type { EntryView } from './views.ts';
import { describeEntry } from './wording.ts';

const HEADINGS = ['id', 'time', 'action', 'contract', 'incident', 'actor', 'message', 'reason'];

function lineOf(entry: EntryView): string {
  const { id, at, action, contract, incident, actor, reason } = entry;
  return csvLine([id, at, action, contract, incident, actor, describeEntry(entry), reason]);
}

/** The audit log as a file, a page at a time. Nothing is given until the first page has come. */
export async function* auditCsv(pages: AsyncIterable<{ entries: EntryView[] }>): AsyncGenerator<string> {
  let start = CSV_START + csvLine(HEADINGS);
  for await (const { entries } of pages) {
    yield start + entries.map(lineOf).join('');
    start = '';
  }
}
