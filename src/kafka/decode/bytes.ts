import { isUtf8 } from 'node:buffer';

/** Why a record cannot be decoded. The message may quote its schema, but holds nothing of its own besides that schema's id. */
export class Undecodable {
  readonly reason: 'malformed' | 'notRecord' | 'tooLarge' | 'unknownSchema' | 'unreadableSchema' | 'otherFormat';
  readonly message: string;

  constructor(reason: Undecodable['reason'], message: string) {
    this.reason = reason;
    this.message = message;
  }
}

/** Gives up on a record. It is no `Error`, since a stack trace would cost more than the decoding. */
export function refuse(message: string, reason: Undecodable['reason'] = 'malformed'): never {
  // eslint-disable-next-line @typescript-eslint/only-throw-error
  throw new Undecodable(reason, message);
}

/** The limits on a value, and on the JSON that it becomes. */
export const MOST_BYTES = 8 * 2 ** 20;
export const DEEPEST = 64;
/** Each costs far more memory than the byte or two that it may take. */
export const MOST_ITEMS = 500_000;

export const tooLarge = (): never => refuse('The value is larger than 8 MB, as it is or as JSON.', 'tooLarge');
export const tooMany = (): never => refuse('The value has over 500,000 fields and items.', 'tooLarge');
export const tooDeep = (): never => refuse(`The value is nested over ${DEEPEST} levels deep.`, 'tooLarge');
const cutShort = (): never => refuse('The value ends before its schema does.');

export function textIn(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start, end);
  if (text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end))) refuse('The value holds text that is not UTF-8.');
  return text;
}

/** Reads one value, never past `end`. */
export class Cursor {
  readonly bytes: Buffer;
  at: number;
  end: number;
  #spent = 0;
  #items = 0;

  constructor(bytes: Buffer, at: number) {
    this.bytes = bytes;
    this.at = at;
    this.end = bytes.length;
  }

  /** Counts JSON that takes no bytes to say, such as names and nulls, of which a few bytes can ask for billions. */
  spend(characters: number): void {
    if ((this.#spent += characters) > MOST_BYTES) tooLarge();
  }

  count(items: number): void {
    if ((this.#items += items) > MOST_ITEMS) tooMany();
  }

  /** Moves past so many bytes, and says where they start. */
  skip(length: number | bigint): number {
    if (length < 0 || length > this.end - this.at) cutShort();
    const start = this.at;
    this.at += Number(length);
    return start;
  }

  /** Up to 64 bits without a sign: a number where that is sure to be exact. */
  varint(): number | bigint {
    let value = 0;
    for (let scale = 1; scale < 2 ** 49; scale *= 128) {
      const byte = this.#byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    let large = BigInt(value);
    for (let shift = 49n; shift < 70n; shift += 7n) {
      const byte = this.#byte();
      large |= BigInt(byte & 127) << shift;
      if (byte < 128 && large < 2n ** 64n) return large;
      if (byte < 128) break;
    }
    return refuse('The value holds an integer of over 64 bits.');
  }

  zigzag(): number | bigint {
    const value = this.varint();
    if (typeof value === 'bigint') return (value >> 1n) ^ -(value & 1n);
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  /** As JSON. */
  string(length: number | bigint): string {
    return JSON.stringify(textIn(this.bytes, this.skip(length), this.at));
  }

  /** As JSON. */
  base64(length: number | bigint): string {
    return `"${this.bytes.toString('base64', this.skip(length), this.at)}"`;
  }

  #byte(): number {
    return (this.at < this.end ? this.bytes[this.at++] : undefined) ?? cutShort();
  }
}
