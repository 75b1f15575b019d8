import { clip, clipLine } from '../text/words.ts';
import type { Alert, AlertFailure } from './notifier.ts';

function describeFailure({ check, clause, expected, actual }: AlertFailure): string {
  return `${clipLine(check, 120)} (${clipLine(clause, 20)}): expected ${clipLine(expected, 150)}; ${clipLine(actual, 150)}`;
}

/** The first cause that is known of an alert that is not over. */
export function causeOf({ state, failures }: Alert): string | undefined {
  return state === 'resolved' ? undefined : failures.find(({ cause }) => cause)?.cause?.summary;
}

/** The alert in one line of at most 1,024 characters, for a phone's lock screen. */
export function alertSummary(alert: Alert): string {
  const [first] = alert.state === 'resolved' ? [] : alert.failures;
  const others = alert.failures.length > 1 ? `, and ${alert.failures.length - 1} more` : '';
  const cause = causeOf(alert);
  const parts = [
    `${alert.state === 'resolved' ? 'Resolved: ' : ''}${clipLine(alert.title, 200)}`,
    first ? describeFailure(first) + others : clipLine(alert.notes[0] ?? '', 300),
    cause ? `Cause: ${clipLine(cause, 200)}` : '',
    clipLine(alert.access?.summary ?? '', 250),
  ];
  const line = parts
    .filter(Boolean)
    .map((part) => (/[.…]$/.test(part) ? part : `${part}.`))
    .join(' ');
  return clip(line, 1024);
}

/** The address, if it is one that a person can safely be sent to. */
export function webLink(address: string | undefined): string | undefined {
  if (address === undefined || !URL.canParse(address)) return undefined;
  const { protocol, href } = new URL(address);
  return /^https?:$/.test(protocol) && href.length <= 1000 ? href : undefined;
}

const CUTS = [
  { items: Infinity, length: Infinity },
  { items: 100, length: 4000 },
  { items: 20, length: 1000 },
];
const LAST_CUT = { items: 5, length: 200 };

/** A copy whose JSON fits in `bytes`, with its lists and texts cut no more than that takes. */
export function fit(value: object, bytes: number): unknown {
  const spell = ({ items, length }: typeof LAST_CUT): string =>
    JSON.stringify(value, (_, each: unknown) => {
      if (typeof each === 'string') return clip(each, length);
      return Array.isArray(each) ? (each as unknown[]).slice(0, items) : each;
    });
  return JSON.parse(spell(CUTS.find((cut) => Buffer.byteLength(spell(cut)) <= bytes) ?? LAST_CUT));
}
