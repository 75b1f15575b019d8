import { toMarkdown, type Section } from '../../text/markdown.ts';
import { indent, paint, plain, table, type Formatted } from '../shared/output.ts';

/** A document as Markdown, or for a terminal. */
export function renderSections(sections: Section[], { format }: Formatted): string[] {
  if (format === 'markdown') return [toMarkdown(sections)];
  return sections.flatMap(({ title, table: [headings, ...rows] = [], items }, at) => {
    const capitals = headings?.map((each) => each.toUpperCase());
    const cells = rows.map((row) => row.map(plain));
    const lines = [...(capitals ? table(capitals, cells) : []), ...items.map(plain)];
    return [...(at > 0 ? [''] : []), paint('bold', plain(title)), ...indent(lines)];
  });
}
