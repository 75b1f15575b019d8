import { setTimeout } from 'node:timers/promises';
import { DateTime } from 'luxon';
import { describeAccess } from '../src/loop/wording.ts';
import { read, show, type Stage } from './stage.ts';
import { heading, paint, say, suggest } from './terminal.ts';

const LOAD_EVERY = { minutes: 1 };

export function suggestNextSteps({ warehouse, daemon }: Stage, url: string, environment: string): void {
  const tripline = `${environment}node bin/tripline.js`;
  heading('Your turn, in another terminal');
  suggest('Open the console', url);
  suggest('See the contract, and the incident that has just ended', `${tripline} status\n  ${tripline} incidents`);
  suggest('Block the table by hand for a minute', `${tripline} override flights block --reason 'Trying it' --for 1m`);
  suggest('Read as the analyst', `psql '${warehouse.url('analyst')}' -c 'TABLE flights LIMIT 5'`);
  suggest(
    'Break the contract as the producer, and mend it by running this again',
    `psql '${warehouse.url('producer')}' -c "UPDATE flights SET distance = -distance WHERE destination = 'JFK'"`,
  );
  suggest('Check every connection and privilege', `node bin/tripline.js doctor --config ${daemon.config}`);
  heading(`Watching the analyst's access ${paint('dim', '(Ctrl-C stops the demo)')}`);
}

/** Loads flights as their time comes, so that the table stays fresh, and reports each change in the analyst's access. */
export async function keepRunning(stage: Stage): Promise<never> {
  let loadedTo = stage.start;
  let access = 'open';
  for (;;) {
    await setTimeout(1000, undefined, { signal: stage.signal });
    const now = DateTime.utc();
    if (now > loadedTo.plus(LOAD_EVERY)) {
      await stage.load(loadedTo, now);
      loadedTo = now;
    }
    const { account } = await stage.daemon.status();
    if (account.canRead === 'unknown' || account.status === access) continue;
    access = account.status;
    say('plain', describeAccess(account).sentence);
    show(await read(stage, 'analyst'));
  }
}
