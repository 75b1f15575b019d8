import type { ContractRow } from '../store/contracts.ts';
import { countsSince } from '../store/daily.ts';
import type { Db, Target } from '../store/schema.ts';
import { DAY } from '../time/duration.ts';
import type { ContractDetail } from './views.ts';

/** Both in percent, and null before the first verdict. A run that could not measure counts for neither side. */
export function attainmentOf(
  { percent }: Pick<Target, 'percent'>,
  { met, missed }: { met: number; missed: number },
): { attained: number | null; budgetLeft: number | null } {
  const runs = met + missed;
  if (runs === 0) return { attained: null, budgetLeft: null };
  const allowed = (runs * (100 - percent)) / 100;
  // A target of 100% has no budget, so its first miss overspends it in full.
  const spent = allowed > 0 ? missed / allowed : 2 * Math.sign(missed);
  // The rounding takes out only the error of 100 - 99.9, which would put a target that is just met below zero.
  return { attained: (100 * met) / runs, budgetLeft: Math.round(1e8 * (1 - spent)) / 1e6 + 0 };
}

/**
 * Whether a target was kept. Null if that cannot be told: there is no verdict, or it would be missed had the runs that
 * could not measure been misses.
 */
export function wasKept(
  target: Pick<Target, 'percent'>,
  counts: Record<'met' | 'missed' | 'errored', number>,
): boolean | null {
  const { budgetLeft } = attainmentOf(target, counts);
  if (budgetLeft === null || budgetLeft < 0) return budgetLeft === null ? null : false;
  const atWorst = attainmentOf(target, { met: counts.met, missed: counts.missed + counts.errored });
  return (atWorst.budgetLeft ?? -1) >= 0 || null;
}

/** Each of a contract's targets, over today and the days before it. */
export function attainment(db: Db, { id, profile }: ContractRow, now: Date): Promise<ContractDetail['attainment']> {
  return Promise.all(
    profile.targets.map(async ({ check, percent, days }) => {
      const counts = await countsSince(db, id, check, new Date(now.getTime() - (days - 1) * DAY));
      return {
        check,
        target: percent,
        days,
        ...counts,
        ...attainmentOf({ percent }, counts),
        kept: wasKept({ percent }, counts),
      };
    }),
  );
}
