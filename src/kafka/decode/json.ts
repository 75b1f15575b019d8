import { DEEPEST, MOST_ITEMS, refuse, textIn, tooDeep, tooMany } from './bytes.ts';

const [QUOTE, BACKSLASH, COLON, COMMA] = [0x22, 0x5c, 0x3a, 0x2c];
const ESCAPES = /\\(?:ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(ud[89a-f][\da-f]{2})|[^])/gi;

/** A JSON value as it was written, so that its numbers keep their digits, but on one line. */
export function decodeJson(bytes: Buffer, start: number): string {
  const keys = keysWritten(bytes, start);
  let text = textIn(bytes, start, bytes.length);
  if (text.startsWith('\ufeff')) text = text.slice(1);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    refuse('The value is not valid JSON.');
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    refuse('The value is JSON, but not an object.', 'notRecord');
  // Some readers take the first and some the last, so the checks could pass a value that no consumer sees.
  if (keysKept(value) !== keys) refuse('The value has a key twice in one object.');

  if (text.includes('\n') || text.includes('\r')) text = text.replace(/[\n\r]/g, ' ');
  // A cut through an emoji leaves half a surrogate pair, which JSON allows and DuckDB does not.
  if (text.includes('\\u')) text = text.replace(ESCAPES, (whole, half) => (half ? '\\ufffd' : whole));
  return text.trim();
}

/** Also refuses what is too deep or has too many items, before it is parsed. */
function keysWritten(bytes: Buffer, start: number): number {
  let [keys, items, depth] = [0, 0, 0];
  for (let at = start; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    } else if (byte === COLON) keys++;
    else if (byte === COMMA && ++items > MOST_ITEMS) tooMany();
    // One bit parts a bracket from a brace.
    else if ((byte | 0x20) === 0x7d) depth--;
    else if ((byte | 0x20) === 0x7b && ++depth > DEEPEST) tooDeep();
    else if ((byte | 0x20) === 0x7b && ++items > MOST_ITEMS) tooMany();
  }
  return keys;
}

function keysKept(value: object): number {
  const parts: unknown[] = Array.isArray(value) ? value : Object.values(value);
  let keys = parts === value ? 0 : parts.length;
  for (const part of parts) if (typeof part === 'object' && part !== null) keys += keysKept(part);
  return keys;
}
