import { z } from 'zod';
import { keepSecret, redact } from '../telemetry/secrets.ts';
import { clipLine } from '../text/words.ts';
import type { Alert, Notifier } from './notifier.ts';
import { openPoster } from './poster.ts';
import type { PagerDutySettings } from './settings.ts';
import { alertSummary, causeOf, fit, webLink } from './text.ts';

/** Well inside PagerDuty's 512 KB for a whole event. */
const MAX_DETAIL_BYTES = 128 * 1024;

const remembered = z
  .object({ triggered: z.boolean(), ended: z.boolean(), named: z.number(), explained: z.boolean() })
  .partial()
  .catch({});

export function openPagerDuty({ routingKey, url }: PagerDutySettings): Notifier {
  keepSecret(routingKey);
  const poster = openPoster(`${url.replace(/(\/v2\/enqueue)?\/*$/, '')}/v2/enqueue`, ({ status, text }) => ({
    cause: status === 400 ? clipLine(redact(text), 300) : undefined,
    // The key is the login, yet a wrong one gets the same status as a bad event.
    retry: /routing.?key/i.test(text) ? 'later' : undefined,
  }));

  return {
    pages: true,

    async deliver(alert, event, memory) {
      const known = remembered.parse(memory.value);
      const named = alert.sharedBy?.length ?? 0;
      const explained = causeOf(alert) !== undefined;
      const hasNews = named > (known.named ?? 0) || (known.triggered === true && explained && !known.explained);
      const send = (action: string, rest?: object): Promise<void> =>
        poster.post(JSON.stringify({ routing_key: routingKey, event_action: action, dedup_key: alert.key, ...rest }));

      if (event.effect === 'resolve') {
        // Saved first: once a resolve may have arrived, a trigger would open another incident and page again.
        await memory.save({ ...known, ended: true });
        await send('resolve');
      } else if (event.effect === 'acknowledge' && !known.ended) {
        await send('acknowledge');
      } else if (!known.ended && ((event.effect === 'open' && !known.triggered) || hasNews)) {
        // A further trigger is added to the open alert and wakes nobody, unless a person has resolved that.
        await send('trigger', describe(alert));
        await memory.save({ triggered: true, named, explained });
      }
    },

    close: poster.close,
  };
}

function describe(alert: Alert): object {
  const { contract, access } = alert;
  const link = webLink(alert.link);
  const links = [
    { text: 'Runbook', href: webLink(contract?.runbook) },
    { text: 'Tripline console', href: link },
  ];
  const details = {
    incident: alert.incident,
    contract: contract && `${contract.id} ${contract.version}`,
    contracts: alert.sharedBy,
    owners: contract?.owners,
    tables: contract?.tables,
    cause: causeOf(alert),
    notes: alert.notes,
    access: access?.summary,
    enforcement: access?.enforcement,
    override: alert.command,
    failure_count: alert.failures.length,
    failures: alert.failures,
    downstream: alert.lineage?.downstream,
  };
  return {
    payload: {
      summary: alertSummary(alert),
      source: clipLine(contract?.id ?? '', 255) || 'tripline',
      severity: alert.severity,
      timestamp: alert.openedAt,
      group: clipLine(contract?.domain ?? '', 255) || undefined,
      class: alert.kind,
      custom_details: fit(details, MAX_DETAIL_BYTES),
    },
    client: 'Tripline',
    client_url: link,
    links: links.filter(({ href }) => href !== undefined),
  };
}
