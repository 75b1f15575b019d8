import { draftOn } from '../drafts.ts';
import { Skipped, type Kind } from '../kind.ts';

/** A period that starts then holds no record, so none is read for it. */
const NEVER = Date.UTC(9999, 0);

/** The share of bad records that a filter meets on the way into a topic. It reads no rows: the filter has judged them. */
export const filter: Kind = {
  names: ['filter'],
  ofObject(object) {
    if (!object.filter) return [];
    return [
      {
        ...draftOn(object, 'filter', 'semantics'),
        scope: 'period',
        since: () => NEVER,
        expected: `at most ${object.filter.limit}% bad records`,
        async run({ filtered }) {
          if (!filtered) throw new Skipped('Only the daemon runs a filter.');
          return { ...(await filtered(object.physicalName)), holdsUntil: 0 };
        },
      },
    ];
  },
};
