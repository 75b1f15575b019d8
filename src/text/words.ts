/** `1,204`. The locale functions would load ICU's data, which takes longer than a small check. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** To four significant digits, and never `100%` for less than all. */
export function formatPercent(percent: number): string {
  const short = Number(percent.toPrecision(4));
  return `${short === 100 ? percent : short}%`;
}

/** `1 item`, `2 items`. */
export function quantity(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** A word as it must be typed in a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** A pattern for exactly this text, in JavaScript and in every engine. */
export function escapePattern(text: string): string {
  return text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');
}

/** At most `length` UTF-16 units, none of them a control character or half of a pair. A cut ends in an ellipsis. */
export function clip(text: string, length: number): string {
  const cut = text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}$/u, '')}…` : text;
  return cut.replace(/\p{Cs}|(?![\t\r\n])\p{Cc}/gu, '\uFFFD');
}

export function clipLine(text: string, length: number): string {
  return clip(text, length).replace(/\s+/g, ' ').trim();
}

export function capitalise(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Users' text on one line, with nothing in it that a terminal would obey. */
export function plain(text: string): string {
  return text
    .replace(/\s+/g, (gap) => (gap.includes('\n') ? ' ' : gap))
    .replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');
}

/** Rounded down, so that a miss never reads as 100%, or as a target met. */
export function percentDown(share: number): string {
  return `${Math.floor(share * 100 + 1e-9) / 100}%`;
}
