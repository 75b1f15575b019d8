import { describe, expect, test } from 'vitest';
import { mergeProgress } from '../../src/loop/runs/topics.ts';

describe("a run's progress on a topic", () => {
  const at = (offset, revision, rest = {}) => ({ topic: 't', id: 'i', rule: 'r', next: [offset], revision, ...rest });
  const standing = { standing: { found: 1 } };
  function merge({ loaded, stored = loaded, own, status = 'pass', overtaken = [] }) {
    const of = (progress) => new Map(progress ? [['c', progress]] : []);
    const followed = { loaded: of(loaded), progress: of(own) };
    const { merged, outdated } = mergeProgress(of(stored), followed, [{ id: 'c', status }], new Set(overtaken));
    return [merged.get('c'), outdated.has('c') ? 'outdated' : 'counts'];
  }

  test('is kept if nothing came between, also when a later run has erred', () => {
    expect(merge({ own: at(5) })).toEqual([at(5, 1), 'counts']);
    expect(merge({ loaded: at(5, 1), own: at(9, 1, standing), status: 'fail', overtaken: ['c'] })[0]).toEqual(
      at(9, 2, standing),
    );
  });

  test('does not clear the failure that another run has found meanwhile', () => {
    const stored = at(9, 2, standing);
    expect(merge({ loaded: at(5, 1), stored, own: at(7, 1) })).toEqual([stored, 'outdated']);
  });

  test('leaves its records to be read again after another run, and its failure counts', () => {
    const stored = at(7, 2);
    expect(merge({ loaded: at(5, 1), stored, own: at(9, 1, standing), status: 'fail' })).toEqual([stored, 'counts']);
  });

  test('does not undo an acceptance', () => {
    const [loaded, stored] = [at(5, 1, standing), at(5, 2)];
    expect(merge({ loaded, stored, own: at(9, 1, standing), status: 'fail' })).toEqual([stored, 'outdated']);
  });

  test('does not take windows for judged that were not saved', () => {
    const period = (through) => ({ topic: 't', revision: 1, period: { through, last: { until: 9 } } });
    expect(merge({ loaded: period(1), own: period(2), overtaken: ['c'] })[0].period).toEqual({ through: 1 });
  });
});
