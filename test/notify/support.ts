import type { TestContext } from 'vitest';
import { openNotifier } from '../../src/config/notifiers.ts';
import type { Alert, AlertEvent } from '../../src/notify/notifier.ts';
import { notifierSettings } from '../../src/notify/settings.ts';

export const ALERT: Alert = {
  key: '6f1c1f0e-5b0a-4d0e-9c55-0d6f4a7a9b11',
  kind: 'incident',
  severity: 'critical',
  title: 'orders is tripped',
  state: 'open',
  openedAt: '2026-01-15T03:00:00.000Z',
  notes: [],
  incident: 7,
  contract: {
    id: 'orders',
    version: '1.2.0',
    domain: 'sales',
    owners: ['checkout-team'],
    tags: [],
    tables: ['sales.orders'],
    runbook: 'https://example.com/runbook',
  },
  failures: [
    {
      check: 'orders.amount.minimum',
      clause: 'semantics',
      expected: 'at least 0',
      actual: '12 rows below it',
      sql: 'SELECT * FROM `sales`.`orders` WHERE amount < 0',
    },
  ],
  access: {
    wanted: 'blocked',
    summary: 'Blocked, and confirmed: analyst, bi.',
    enforcement: [{ enforcer: 'grants', status: 'enforced', detail: '', readers: ['analyst', 'bi'] }],
  },
  command: "tripline override orders allow --for 1h --reason '...'",
  link: 'https://example.com/incidents/7',
};

export const CAUSE = { summary: "feed = 'birch': all its 12 rows break the rule", where: `"feed" = 'birch'` };
export const EXPLAINED: Alert = { ...ALERT, failures: ALERT.failures.map((each) => ({ ...each, cause: CAUSE })) };

export const RESOLVED: Alert = { ...ALERT, state: 'resolved', resolvedAt: '2026-01-15T04:00:00.000Z' };

const event = (effect: AlertEvent['effect'], action: string): AlertEvent => ({
  id: `event-${action}`,
  effect,
  action,
  message: `It was ${action}.`,
  at: '2026-01-15T03:00:00.000Z',
});
export const OPEN = event('open', 'tripped');
export const UPDATE = event('update', 'blocked');
export const ACKNOWLEDGE = { ...event('acknowledge', 'acknowledged'), actor: 'on-call' };
export const RESOLVE = event('resolve', 'restored');

/** An alert and its event with `text` in every field that users write, and `count` items in every list. */
export function filledWith(text: string, count: number, base: AlertEvent): [Alert, AlertEvent] {
  const many = <T>(item: T): T[] => Array(count).fill(item);
  const link = `https://example.com/${text}`;
  const alert: Alert = {
    ...ALERT,
    title: text,
    acknowledgedBy: text,
    notes: many(text),
    contract: {
      id: text,
      version: text,
      domain: text,
      owners: many(text),
      tags: [],
      tables: many(text),
      runbook: link,
    },
    failures: many({
      check: text,
      clause: text,
      expected: text,
      actual: text,
      sql: text,
      cause: { summary: text, where: text },
    }),
    access: {
      wanted: 'blocked',
      summary: text,
      enforcement: many({ enforcer: text, status: 'failed' as const, detail: text, readers: [text] }),
    },
    command: text,
    link,
  };
  return [alert, { ...base, message: text, actor: text, reason: `${text}!` }];
}

/** Keeps only what JSON keeps. A save that `crashes` is true of is lost, and throws. */
export function newMemory(crashes: (value) => boolean = () => false) {
  let kept: string | undefined;
  return {
    get value() {
      return kept && JSON.parse(kept);
    },
    async save(value: unknown) {
      if (crashes(value)) throw new Error('crashed');
      kept = JSON.stringify(value);
    },
  };
}

/** Opens a notifier as the config would, for the length of one test. */
export async function open({ onTestFinished }: Pick<TestContext, 'onTestFinished'>, settings: object) {
  const notifier = await openNotifier(notifierSettings.parse(settings));
  onTestFinished(() => notifier.close());
  return notifier;
}
