import type {
  Button,
  KnownBlock,
  PlainTextElement,
  RichTextElement,
  RichTextPreformatted,
  RichTextSection,
  RichTextText,
} from '@slack/web-api';
import { listFirst } from '../../text/lists.ts';
import { clip, clipLine } from '../../text/words.ts';
import { formatInstant } from '../../time/instant.ts';
import type { Alert, AlertEvent, AlertFailure } from '../notifier.ts';
import { alertSummary, webLink } from '../text.ts';

/**
 * Users' text goes only into rich text and plain text, where Slack reads no markup. So nothing in it can mention,
 * link or format, and SQL keeps its backticks.
 */
export interface Message {
  /** What a notification shows. */
  text: string;
  blocks: KnownBlock[];
}

type Part = RichTextSection | RichTextPreformatted;

export const ACKNOWLEDGE = 'acknowledge';
export const ALLOW = 'allow';

/** Slack has been seen to refuse blocks at about 13,000 characters in all. This leaves room for an event's. */
const MAX_BLOCKS_JSON = 10_000;
/** Slack's docs give this in characters, but `chat.update` counts UTF-8. */
const MAX_TEXT_BYTES = 4000;
const MAX_NAMES = 5;

/** How much to show. The first that fits is used, and `TIGHT` fits whatever the alert holds. */
const ROOMS = [
  { failures: 5, queries: 3, enforcers: 4, notes: 6, code: 2800 },
  { failures: 3, queries: 1, enforcers: 3, notes: 3, code: 2800 },
];
const TIGHT = { failures: 2, queries: 1, enforcers: 2, notes: 1, code: 1000 };

type Room = typeof TIGHT;

const ENFORCEMENT = { enforced: 'confirmed', pending: 'not confirmed yet', partial: 'only in part', failed: 'FAILED' };

/** Keeps Slack from fetching links, and from making mentions of bare `@names` in `text`. */
export const AS_WRITTEN = { parse: 'none', mrkdwn: false, unfurl_links: false, unfurl_media: false } as const;

export function alertMessage(alert: Alert, withButtons: boolean): Message {
  const fits = (room: Room): boolean => JSON.stringify(layOut(alert, withButtons, room)).length <= MAX_BLOCKS_JSON;
  return { text: notification(alertSummary(alert)), blocks: layOut(alert, withButtons, ROOMS.find(fits) ?? TIGHT) };
}

/** The alert as it stands, most urgent first: what broke, who is blocked, what to do. */
function layOut(alert: Alert, withButtons: boolean, room: Room): KnownBlock[] {
  const mark = { open: alert.severity === 'critical' ? '🔴' : '🟡', acknowledged: '👀', resolved: '✅ Resolved:' };
  const parts = [
    ...alert.failures.slice(0, room.failures).map(failure),
    ...more(alert.failures.length - room.failures, 'failed checks'),
    ...alert.notes.slice(0, room.notes).map((note) => line(plain(clip(note, 400)))),
    ...more(alert.notes.length - room.notes, 'notes'),
  ];
  return [
    {
      type: 'header',
      text: plainText(clipLine(`${alert.kind === 'notice' ? '📣' : mark[alert.state]} ${alert.title}`, 150)),
    },
    ...richText(parts),
    ...richText([...access(alert, room), ...owner(alert), ...links(alert)]),
    ...(withButtons ? buttons(alert) : []),
    ...richText(alert.state === 'resolved' ? [] : remedies(alert, room)),
    { type: 'context', elements: [plainText(footer(alert))] },
  ];
}

export function eventMessage({ message, action, actor, reason, at }: AlertEvent): Message {
  const what = message.trim() || action;
  const why = reason && !what.includes(reason) ? [line(bold('Reason: '), plain(clip(reason, 600)))] : [];
  const stamp = [actor && clipLine(actor, 100), formatInstant(at)].filter(Boolean).join(' · ');
  return {
    text: notification(what),
    blocks: [...richText([line(plain(clip(what, 1500))), ...why]), { type: 'context', elements: [plainText(stamp)] }],
  };
}

function notification(text: string): string {
  const whole = escapeMarkup(text, MAX_TEXT_BYTES);
  // No UTF-16 unit takes more than three bytes.
  return Buffer.byteLength(whole) <= MAX_TEXT_BYTES ? whole : escapeMarkup(text, Math.floor(MAX_TEXT_BYTES / 3));
}

/** For a message's `text`, which is always read as markup. */
export function escapeMarkup(text: string, length: number): string {
  const escaped = clip(text, length).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return clip(escaped, length).replace(/&\w*…$/, '…');
}

export function plainText(text: string): PlainTextElement {
  return { type: 'plain_text', text, emoji: false };
}

function failure({ check, clause, expected, actual, cause }: AlertFailure): Part {
  return line(
    bold(clipLine(check, 120)),
    plain(` (${clipLine(clause, 20)})\nExpected: ${clipLine(expected, 200)}\nActual: `),
    bold(clipLine(actual, 200)),
    ...(cause ? [plain('\nCause: '), bold(clipLine(cause.summary, 300))] : []),
  );
}

function access(alert: Alert, room: Room): Part[] {
  if (!alert.access) return [];
  const rank = ['failed', 'partial', 'pending', 'enforced'];
  const worstFirst = alert.access.enforcement.toSorted((a, b) => rank.indexOf(a.status) - rank.indexOf(b.status));
  return [
    line(bold('Access: '), plain(clipLine(alert.access.summary, 500))),
    ...worstFirst.slice(0, room.enforcers).map(({ enforcer, status, detail }) => {
      const cause = status === 'enforced' || !detail ? '' : `. ${clipLine(detail, 250)}`;
      return line(plain(`• ${clipLine(enforcer, 50)}: ${ENFORCEMENT[status]}${cause}`));
    }),
    ...more(worstFirst.length - room.enforcers, 'enforcers'),
  ];
}

function owner({ contract, acknowledgedBy }: Alert): Part[] {
  return [
    ...(contract ? [line(bold('Owner: '), plain(names(contract.owners) || 'none in the contract'))] : []),
    ...(acknowledgedBy ? [line(bold('Acknowledged by: '), plain(clipLine(acknowledgedBy, 100)))] : []),
  ];
}

function links(alert: Alert): Part[] {
  const named = { Runbook: webLink(alert.contract?.runbook), 'Open in the console': webLink(alert.link) };
  const runs = Object.entries(named).flatMap(([text, url]): RichTextElement[] =>
    url ? [{ type: 'link', text, url }] : [],
  );
  return runs.length > 0 ? [line(...runs.flatMap((run, index) => (index > 0 ? [plain('  ·  '), run] : [run])))] : [];
}

function remedies({ failures, command }: Alert, room: Room): Part[] {
  const queries = failures.filter(({ sql }) => sql).slice(0, room.queries);
  return [
    ...(command ? code('To let readers in', command, room.code) : []),
    ...queries.flatMap(({ check, sql = '' }) => code(`The bad rows of ${clipLine(check, 120)}`, sql, room.code)),
  ];
}

/** Whole or not at all, since a command that was cut short may do something else. */
function code(title: string, text: string, most: number): Part[] {
  if (text.length > most) return [line(bold(`${title}: `), plain('too long to show here; see the console.'))];
  return [line(bold(title)), { type: 'rich_text_preformatted', elements: [plain(clip(text, most))] }];
}

function buttons({ key, kind, state, access }: Alert): KnownBlock[] {
  if (kind !== 'incident' || state === 'resolved') return [];
  const button = (id: string, text: string): Button => ({
    type: 'button',
    action_id: id,
    text: plainText(text),
    value: key,
  });
  const elements = [
    ...(state === 'open' ? [button(ACKNOWLEDGE, 'Acknowledge')] : []),
    ...(access?.wanted === 'blocked' ? [button(ALLOW, 'Allow for an hour')] : []),
  ];
  return elements.length > 0 ? [{ type: 'actions', elements }] : [];
}

function footer({ incident, contract, openedAt, resolvedAt }: Alert): string {
  const facts = [
    incident !== undefined && `Incident ${incident}`,
    contract && `${clipLine(contract.id, 100)} ${clipLine(contract.version, 30)}`,
    contract && names(contract.tables),
    `opened ${formatInstant(openedAt)}`,
    resolvedAt && `resolved ${formatInstant(resolvedAt)}`,
  ];
  return facts.filter(Boolean).join(' · ');
}

function names(all: string[]): string {
  const shown = all.map((name) => clipLine(name, 60));
  return listFirst(MAX_NAMES, shown);
}

function more(count: number, things: string): Part[] {
  return count > 0 ? [line(plain(`More ${things} not shown: ${count}`))] : [];
}

function richText(elements: Part[]): KnownBlock[] {
  return elements.length > 0 ? [{ type: 'rich_text', elements }] : [];
}

function line(...elements: RichTextElement[]): Part {
  return { type: 'rich_text_section', elements };
}

/** Slack refuses a whole message for one empty text. */
function plain(text: string): RichTextText {
  return { type: 'text', text: text || ' ' };
}

function bold(text: string): RichTextElement {
  return { ...plain(text), style: { bold: true } };
}
