import { plain } from './words.ts';

/** Users' text stays text: it makes no markup, link or mention. GitHub finds the last two even through a backslash. */
export function escapeMarkdown(text: string): string {
  return plain(text)
    .replace(/[\\`*_[\]<>|&~$!#]/g, '\\$&')
    .replace(/@|#(?=\d)|:(?=\/\/)|www(?=\.)/gi, '$&&#8203;');
}

/** The cells are Markdown already. */
export function markdownTable(headings: string[], rows: string[][]): string[] {
  return [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
}

/** A part of a document, in plain words that a format has yet to escape. */
export interface Section {
  title: string;
  /** The first row has the headings. */
  table?: string[][];
  items: string[];
}

/** At the start of a line, a dash or a number would begin a list, and spaces a block of code. */
const listItem = (text: string): string =>
  `- ${escapeMarkdown(text.trim()).replace(/^(\d+(?=[.)](?:\s|$))|(?=[-+]))/, '$1\\')}`;

/** The first section's title is the document's. */
export function toMarkdown(sections: Section[]): string {
  const blocks = sections.flatMap(({ title, table = [], items }, at) => {
    const [headings, ...rows] = table.map((row) => row.map(escapeMarkdown));
    return [
      `${at === 0 ? '#' : '##'} ${escapeMarkdown(title)}`,
      headings && markdownTable(headings, rows).join('\n'),
      items.map(listItem).join('\n'),
    ];
  });
  return blocks.filter(Boolean).join('\n\n');
}
