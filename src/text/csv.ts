/** Without the byte order mark, Excel reads UTF-8 in the machine's own code page. */
export const CSV_START = '\ufeff';

/** What a spreadsheet takes for the start of a formula, also behind white space, and the apostrophe that guards it. */
const GUARDED = /^(?:[\t\r\n']|\s*[=+\-@＝＋－＠])/;

/** Where lists are parted by semicolons, a spreadsheet misreads the quotes, and starts a cell after each of these. */
const INNER_FORMULA = /[;\r\n](?=[ \t"]*[=+\-@＝＋－＠])/g;

/** One record of RFC 4180. Text that begins as a formula would gets an apostrophe before it. */
export function csvLine(cells: (string | number | null)[]): string {
  const quoted = (text: string): string =>
    `"${GUARDED.test(text) ? "'" : ''}${text.replace(INNER_FORMULA, "$&'").replaceAll('"', '""')}"`;
  return `${cells.map((cell) => (typeof cell === 'string' ? quoted(cell) : (cell ?? ''))).join(',')}\r\n`;
}
