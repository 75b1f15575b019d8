import { draftHeader, Noted, ownSettings, writeContract, type Keys, type Written } from '../../contract/write.ts';
import { groupBy } from '../../text/lists.ts';
import { quantity } from '../../text/words.ts';
import type { Proposal, TableProfile } from './model.ts';

/** What a profile does not say. */
interface Naming {
  /** By default, the table's name. */
  id?: string;
  /** Where the table's own name would not find it. */
  physicalName?: string;
  /** An entry of `servers`. */
  server?: Keys;
}

export const explained = (value: Written, reason: string): Written =>
  reason === '' ? value : new Noted(value, reason);

/** Proposals as a commented ODCS contract. A column for which there is none is left out. */
export function renderDraft(
  profile: TableProfile,
  proposals: Proposal[],
  { id, physicalName, server }: Naming = {},
): string {
  const { name } = profile.table;
  const byColumn = groupBy(proposals, ({ column }) => column);
  const whole = byColumn.get(undefined) ?? [];

  const properties = profile.columns.flatMap((column) => {
    const own = byColumn.get(column.name);
    if (!own) return [];
    const property = {
      name: column.name,
      ...keysIn(own, 'property'),
      logicalTypeOptions: keysIn(own, 'options'),
      quality: rulesIn(own),
    };
    return explained(property, notesIn(own).join(' '));
  });
  // ODCS has a severity only on rules.
  const checks = proposals
    .filter(({ warning, place }) => warning && place !== 'quality')
    .map(({ column, kind }) => ({ match: [name, column ?? [], kind].flat().join('.'), severity: 'warning' }));

  return writeContract(
    {
      ...draftHeader(id ?? name),
      servers: [server],
      schema: [{ name, physicalName, ...keysIn(whole, 'property'), quality: rulesIn(whole), properties }],
      slaProperties: proposals
        .filter(({ place }) => place === 'sla')
        .map(({ keys, reason }) => explained(keys, reason)),
      customProperties: ownSettings({
        timezone: profile.timezone,
        checks: new Noted(checks, 'These only warn. Remove a line to let its check block.'),
      }),
    },
    [
      `Inferred from ${quantity(profile.rows, 'row')} on ${profile.at.slice(0, 10)}. It says what the data has been, so read it before you promise it.`,
      ...notesIn(whole),
    ],
  );
}

export function keysIn(proposals: Proposal[], wanted: Proposal['place']): Keys {
  const entries = proposals
    .filter(({ place }) => place === wanted)
    .flatMap(({ keys, reason }) =>
      // That a type is the column's own goes without saying.
      Object.entries(keys).map(([key, value]) => [key, explained(value, key.endsWith('Type') ? '' : reason)] as const),
    );
  return Object.fromEntries(entries);
}

export function rulesIn(proposals: Proposal[]): Written[] {
  return proposals
    .filter(({ place }) => place === 'quality')
    .map(({ keys, warning, reason }) => explained({ ...keys, severity: warning ? 'warning' : undefined }, reason));
}

function notesIn(proposals: Proposal[]): string[] {
  return proposals.filter(({ place }) => place === 'note').map(({ reason }) => reason);
}
