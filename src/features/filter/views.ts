import { z } from 'zod';
import { name, next, reason } from '../../api/routing.ts';

const place = { partition: z.number(), offset: z.number() };

export const cleanTopic = name.optional().describe('The clean topic, if the contract has several filters.');

export const deadLetterPage = z.object({
  from: z.string().describe('The raw topic.'),
  to: z.string().describe('The clean topic.'),
  topic: z.string().describe('The dead-letter topic.'),
  deadLetters: z.array(
    z.object({
      ...place,
      origin: z.object(place).describe('Where it was in the raw topic.'),
      at: z.string().nullable().describe("The record's timestamp."),
      version: z.string().describe('Of the contract that judged it.'),
      checks: z.array(z.string()),
      reason: z.string().nullable().describe('For one that could not be decoded or judged.'),
    }),
  ),
  next,
});

export const replayOrder = z.strictObject({
  topic: cleanTopic,
  reason: reason.optional().describe('Needed unless it is a dry run.'),
  dryRun: z.boolean().default(false),
  outOfOrder: z.boolean().default(false).describe('Replay into a compacted topic too.'),
});

export const replayView = z.object({
  topic: z.string(),
  to: z.string(),
  dryRun: z.boolean(),
  forwarded: z.number(),
  stillBad: z.number(),
  foreign: z.number().describe('Records that the filter did not write, which are passed over.'),
  more: z.boolean().describe('Whether it ran out of time before the end.'),
});

export type DeadLetterPage = z.output<typeof deadLetterPage>;
export type ReplayOrder = z.output<typeof replayOrder>;
export type ReplayView = z.output<typeof replayView>;
