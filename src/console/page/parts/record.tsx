import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { IncidentDetail, Loss } from '../../../loop/incident-views.ts';
import * as words from '../../../loop/post-mortem.ts';
import { FOREIGN } from '../../../loop/domains.ts';
import { formatSeconds } from '../../../time/stretches.ts';
import { Chips, Fact, OutsideLink, Titled } from '../base/atoms.tsx';
import { capitalise, exactTime, formatNumber } from '../base/format.ts';
import { Section } from '../base/page.tsx';
import { link } from '../base/route.ts';

const FIRST_LOSSES = 5;
const MOST_CAUSES = 5;

interface Props {
  incident: IncidentDetail;
}

/** What a post-mortem asks: when, why, who lost access, and for how long bad data could be read. */
export function IncidentRecord({ incident }: Props): JSX.Element {
  const { firstFailedAt, openedAt, resolvedAt, blockedSeconds, hiddenSeconds } = incident;
  return (
    <Section title="Record">
      <div class="card record">
        <dl class="figures">
          <Fact name="First failed">{firstFailedAt === null ? 'Not recorded' : exactTime(firstFailedAt)}</Fact>
          <Fact name="Tripped">{exactTime(openedAt)}</Fact>
          {resolvedAt !== null && <Fact name="Ended">{exactTime(resolvedAt)}</Fact>}
          <Fact name="Lasted">{words.describeDuration(incident, Date.now())}</Fact>
          <Fact name="Readers blocked">{capitalise(words.describeLength(blockedSeconds))}</Fact>
          {Boolean(hiddenSeconds) && <Fact name="Rows hidden">{words.describeLength(hiddenSeconds)}</Fact>}
          <Fact name="Bad data readable">{capitalise(words.describeExposure(incident))}</Fact>
        </dl>
        <div class="findings">
          <Titled title="Cause">
            <Causes incident={incident} />
          </Titled>
          <Titled title="Who lost access">
            <Losses incident={incident} />
          </Titled>
          {incident.exposure && (
            <Titled title="While bad data was readable">
              <ul class="parts">
                {incident.exposure.parts.map((part) => (
                  <li key={part.why} class="spread">
                    {words.WHYS[part.why]} <strong>{words.describeBounds(part)}</strong>
                  </li>
                ))}
              </ul>
              <p class="muted note">{words.doubtsOf(incident).join(' ')}</p>
            </Titled>
          )}
        </div>
      </div>
    </Section>
  );
}

function Causes({ incident }: Props): JSX.Element {
  const { upstream = [], deploys = [] } = incident.origin ?? {};
  const slices = [...new Set(incident.failures.flatMap(({ cause }) => cause?.summary ?? []))];
  if (upstream.length + slices.length + deploys.length === 0)
    return <p class="muted">{words.describeNoCause(incident)}</p>;
  const more = (all: unknown[]) => all.length > MOST_CAUSES && <li>and {all.length - MOST_CAUSES} more</li>;
  return (
    <ul class="stack">
      {upstream.slice(0, MOST_CAUSES).map(({ contract, incident }) => (
        <li key={incident}>
          <strong>Upstream:</strong>{' '}
          {contract === FOREIGN ? (
            `${contract}, incident ${incident}`
          ) : (
            <a href={link.incident(incident)}>
              {contract}, incident {incident}
            </a>
          )}
        </li>
      ))}
      {more(upstream)}
      {slices.slice(0, MOST_CAUSES).map((summary) => (
        <li key={summary}>
          <strong>Slice:</strong> {summary}
        </li>
      ))}
      {more(slices)}
      {deploys.map(({ contract, at, actor, revision, message, url }) => (
        <li key={contract}>
          <strong>Last deploy{contract !== incident.contract && ` upstream, of ${contract}`}:</strong>{' '}
          {url === null ? revision : <OutsideLink url={url}>{revision ?? url}</OutsideLink>} by {actor}, {exactTime(at)}
          {message !== null && <blockquote>{message}</blockquote>}
        </li>
      ))}
    </ul>
  );
}

function Losses({ incident }: Props): JSX.Element {
  const [all, setAll] = useState(false);
  const { losses, recorded } = incident;
  const shown = all ? losses : losses.slice(0, FIRST_LOSSES);
  return (
    <ul class="stack">
      {(losses.length === 0 || !recorded) && <li class="muted">{words.describeNoLoss(incident)}</li>}
      {shown.map((loss, index) => (
        <LossLine key={index} loss={loss} isOwn={loss.contract === incident.contract} />
      ))}
      {shown.length < losses.length && (
        <li>
          <button type="button" class="plain" onClick={() => setAll(true)}>
            {formatNumber(losses.length - shown.length)} more
          </button>
        </li>
      )}
    </ul>
  );
}

function LossLine({ loss, isOwn }: { loss: Loss; isOwn: boolean }): JSX.Element {
  const { contract, how, readers, since, until, seconds } = loss;
  return (
    <li>
      <div class="spread">
        <span>
          {words.HOWS[how]}{' '}
          {!isOwn && (contract === FOREIGN ? contract : <a href={link.contract(contract)}>{contract}</a>)}
        </span>{' '}
        <strong>{formatSeconds(seconds)}</strong>
      </div>
      {readers.length > 0 ? <Chips names={readers} /> : <p class="muted">The readers are not named.</p>}
      <p class="muted note">
        {exactTime(since)} to {until === null ? 'now' : exactTime(until)}
      </p>
    </li>
  );
}
