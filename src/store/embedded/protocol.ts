/** The little of PostgreSQL's wire protocol that the bridge needs. A message is a type byte, a length and a body. */

const HEADER = 5;
/** PostgreSQL's own limits. */
const MAX_STARTUP_BYTES = 10_000;
const MAX_MESSAGE_BYTES = 2 ** 30;

/** Ends a connection, and is the last thing that its client reads. */
export class FatalError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }

  encode(): Buffer {
    return encode('E', 'SFATAL', 'VFATAL', `C${this.code}`, `M${this.message}`, '');
  }
}

/** Strings are written with a closing zero, and numbers in four bytes. */
export function encode(type: string, ...fields: (string | number | Buffer)[]): Buffer {
  const body = fields.map((field) =>
    typeof field === 'string' ? Buffer.from(`${field}\0`) : typeof field === 'number' ? int32(field) : field,
  );
  return Buffer.concat([Buffer.from(type), int32(body.reduce((sum, part) => sum + part.length, 4)), ...body]);
}

function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export const typeOf = (message: Buffer): string => message.toString('latin1', 0, 1);

/** The zero-terminated string at an offset, by default the start of the body. */
export const stringAt = (message: Buffer, offset = HEADER): string =>
  message.toString('utf8', offset, message.indexOf(0, offset));

/** Whether a message says that the backend is ready and in no transaction. */
export const isIdle = (message: Buffer): boolean => typeOf(message) === 'Z' && message[HEADER] === 0x49;

export function split(bytes: Buffer): Buffer[] {
  const messages = [];
  for (let start = 0; start < bytes.length;) {
    const end = start + 1 + bytes.readInt32BE(start + 1);
    messages.push(bytes.subarray(start, end));
    start = end;
  }
  return messages;
}

/** A field of an error message: `V` is its severity, `C` its code and `M` its text. */
export function errorField(message: Buffer, field: 'V' | 'C' | 'M'): string {
  const fields = message.toString('utf8', HEADER).split('\0');
  return fields.find((text) => text.startsWith(field))?.slice(1) ?? '';
}

/** The text of a row that has one column. */
export const onlyValue = (row: Buffer): string => row.toString('utf8', HEADER + 6);

/** Gives a client's message another prepared statement's name, if it names one. */
export function renameStatement(message: Buffer, rename: (name: string) => string): Buffer {
  const type = typeOf(message);
  let start;
  if (type === 'P') start = HEADER;
  else if (type === 'B') start = message.indexOf(0, HEADER) + 1;
  else if ((type === 'D' || type === 'C') && message[HEADER] === 0x53) start = HEADER + 1;
  if (start === undefined || message[start] === 0) return message;
  const rest = message.subarray(message.indexOf(0, start) + 1);
  return encode(type, message.subarray(HEADER, start), rename(stringAt(message, start)), rest);
}

/** Cuts what a client sends into messages. Both methods throw once the client has gone. */
export class MessageReader {
  readonly #chunks: AsyncIterator<Buffer, undefined>;
  #unread: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterator<Buffer, undefined>) {
    this.#chunks = chunks;
  }

  /** The first message has no type byte. */
  startup(): Promise<Buffer> {
    return this.#read(0, MAX_STARTUP_BYTES);
  }

  next(): Promise<Buffer> {
    return this.#read(1, MAX_MESSAGE_BYTES);
  }

  async #read(lengthAt: number, limit: number): Promise<Buffer> {
    await this.#fill(lengthAt + 4);
    const length = this.#unread.readInt32BE(lengthAt);
    if (length < 4 || length > limit) throw new FatalError('08P01', 'invalid message length');
    await this.#fill(lengthAt + length);
    const message = this.#unread.subarray(0, lengthAt + length);
    this.#unread = this.#unread.subarray(message.length);
    return message;
  }

  async #fill(wanted: number): Promise<void> {
    const parts = [this.#unread];
    for (let size = this.#unread.length; size < wanted;) {
      const { value } = await this.#chunks.next();
      if (!value) throw new FatalError('08006', 'the client has gone');
      parts.push(value);
      size += value.length;
    }
    if (parts.length > 1) this.#unread = Buffer.concat(parts);
  }
}
