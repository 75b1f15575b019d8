import type { Agent } from 'undici';
import { describeError } from '../telemetry/secrets.ts';

const TIMEOUT = 10_000;
const MAX_REPLY_BYTES = 32 * 1024 * 1024;

export interface Reply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH';
  headers: Record<string, string>;
  body?: string;
}

/** Requests to an outside service: limited in time and in the size of the reply, and never redirected. */
export class HttpClient {
  #agent: Promise<Agent> | undefined;

  /** Rejects only when no whole reply came. The error names the origin alone, since a path can be a secret. */
  async send(url: URL, request: Request): Promise<Reply> {
    this.#agent ??= import('undici').then(({ Agent }) => new Agent({ maxResponseSize: MAX_REPLY_BYTES }));
    const agent = await this.#agent;
    const signal = AbortSignal.timeout(TIMEOUT);
    try {
      const path = url.pathname + url.search;
      const { statusCode, headers, body } = await agent.request({ origin: url.origin, path, signal, ...request });
      return { status: statusCode, headers, text: await body.text() };
    } catch (error) {
      const why = signal.aborted ? `no answer in ${TIMEOUT / 1000} seconds` : describeError(error);
      throw new Error(`${url.origin} could not be reached: ${why}`, { cause: error });
    }
  }

  async close(): Promise<void> {
    const agent = this.#agent;
    this.#agent = undefined;
    await (await agent)?.destroy();
  }
}
