import { z } from 'zod';

const time = z.iso.datetime();

export const versionView = z
  .object({
    version: z.string(),
    digest: z.string().describe('Tells apart the texts that were loaded under one version.'),
    loadedAt: time.describe('When this text was first loaded.'),
    current: z.boolean(),
  })
  .meta({ id: 'Version' });

export const versionsView = z.object({
  versions: z.array(versionView),
  running: versionView.nullable().describe('After a rollback it is not the newest, and may be on another page.'),
  supersedes: z.string().nullable(),
  supersededBy: z.array(z.string()),
});

export const changesView = z.object({
  since: z.string().nullable().describe('The version that was first loaded before it. Null for the first.'),
  changes: z
    .array(z.object({ class: z.enum(['breaking', 'additive', 'editorial']), place: z.string(), message: z.string() }))
    .nullable()
    .describe('The gravest first. Null if this release cannot read one of the two texts.'),
});

export const descriptionView = z.object({
  purpose: z.string().optional(),
  usage: z.string().optional(),
  limitations: z.string().optional(),
  tables: z.array(z.object({ name: z.string(), description: z.string() })).describe('Those that have a description.'),
});

export const consumerView = z
  .object({
    name: z.string(),
    source: z.enum(['contract', 'api']),
    versions: z.string().optional(),
    columns: z.array(z.string()).optional().describe('Left out, it may use any.'),
    acknowledged: z.string().optional().describe('The newest version whose changes it has agreed to.'),
    notify: z.string().optional(),
    channel: z.string().optional(),
    behind: z.boolean().describe('The running version is outside its range, and it has not acknowledged that.'),
  })
  .meta({ id: 'Consumer' });

export const sunsetView = z
  .object({
    subject: z.string().describe('In words: a column, a table, the contract, or this version before an upcoming one.'),
    object: z.string().optional(),
    column: z.string().optional(),
    date: time.nullable(),
    replacement: z.string().nullable(),
    notMoved: z.array(z.string()).describe('The consumers that still depend on it.'),
    readers: z
      .array(z.object({ login: z.string(), queries: z.number() }))
      .nullable()
      .describe('Null when the warehouse cannot tell. It is never empty, since statistics cannot prove that.'),
    readersNote: z.string(),
  })
  .meta({ id: 'Sunset' });

export type VersionView = z.infer<typeof versionView>;
export type VersionsView = z.infer<typeof versionsView>;
export type ChangesView = z.infer<typeof changesView>;
export type DescriptionView = z.infer<typeof descriptionView>;
export type ConsumerView = z.infer<typeof consumerView>;
export type SunsetView = z.infer<typeof sunsetView>;
