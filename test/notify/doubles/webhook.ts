import { Webhook } from 'standardwebhooks';
import type { Alert, AlertEvent } from '../../../src/notify/notifier.ts';
import { parseJson, startDouble } from './server.ts';

const PATH = '/hooks/hidden-path?code=hidden-query';

/**
 * A receiver that checks signatures with the Standard Webhooks reference library, and drops a repeated id.
 * With `secret: null` it takes unsigned requests.
 */
export async function startWebhook({
  secret = `whsec_${btoa('a key of thirty-two bytes length')}` as string | null,
} = {}) {
  const deliveries: { version: number; event: AlertEvent; alert: Alert & { failureCount: number } }[] = [];
  const seen = new Set<unknown>();
  const verifier = secret && new Webhook(secret, secret.startsWith('whsec_') ? undefined : { format: 'raw' });

  const double = await startDouble(({ method, path, headers, body }) => {
    if (method !== 'POST' || path !== PATH) return { status: 404, body: `Cannot ${method} ${path}` };
    if (Buffer.byteLength(body) > 256 * 1024) return { status: 413 };
    try {
      if (verifier) verifier.verify(body, headers as Record<string, string>);
    } catch {
      return { status: 401 };
    }
    const payload = parseJson(body);
    if (!payload || headers['content-type'] !== 'application/json') return { status: 400 };
    if (!seen.has(headers['webhook-id'])) deliveries.push(payload);
    seen.add(headers['webhook-id']);
    return { status: 204 };
  });

  const url = double.url + PATH;
  return { ...double, url, settings: { type: 'webhook', url, ...(secret && { secret }) }, deliveries };
}
