import { slotOf, type Window } from '../time/window.ts';
import type { SeriesSettings } from './model.ts';
import { entry } from './recent.ts';

/** Adds the rows of `b` to `a`, or with `sign` -1 takes them out again. Changes neither. */
export type Merge<Sample> = (a: Sample, b: Sample, sign: 1 | -1) => Sample;

export interface Member<Sample> {
  window: Window;
  sample: Sample;
}

const WINDOWS_POOLED = 28;

/** The last sound windows of each time of day. */
export class Baseline<Sample> {
  private readonly size: SeriesSettings['size'];
  private readonly merge: Merge<Sample>;
  private readonly groups = new Map<number, { members: Member<Sample>[]; pool?: Sample }>();

  constructor(size: SeriesSettings['size'], merge: Merge<Sample>) {
    this.size = size;
    this.merge = merge;
  }

  timeOfDay(window: Window): number {
    return this.size === 'load' ? 0 : slotOf(window).timeOfDay;
  }

  members(window: Window): readonly Member<Sample>[] {
    return this.group(window).members;
  }

  add(member: Member<Sample>): void {
    const group = this.group(member.window);
    group.pool = group.pool ? this.merge(group.pool, member.sample, 1) : member.sample;
    group.members.push(member);
    if (group.members.length > WINDOWS_POOLED && group.members[0]) this.remove(group.members[0]);
  }

  remove(member: Member<Sample>): void {
    const group = this.group(member.window);
    group.members = group.members.filter((each) => each !== member);
    group.pool = group.pool && group.members.length > 0 ? this.merge(group.pool, member.sample, -1) : undefined;
  }

  /** All the windows at this one's time of day, as one sample. A window is never part of its own baseline. */
  pooled(window: Window): Sample | undefined {
    const { members, pool } = this.group(window);
    const own = members.find((each) => each.window === window);
    return own && pool ? this.merge(pool, own.sample, -1) : pool;
  }

  /** The last four of them that also share its weekday. */
  sameWeekday(window: Window): Sample | undefined {
    const { weekday } = slotOf(window);
    const samples = this.members(window)
      .filter((each) => each.window !== window && slotOf(each.window).weekday === weekday)
      .slice(-4)
      .map((each) => each.sample);
    return samples.length > 0 ? samples.reduce((a, b) => this.merge(a, b, 1)) : undefined;
  }

  /** Both, the pooled one first. */
  references(window: Window): Sample[] {
    return [this.pooled(window), this.sameWeekday(window)].filter((sample) => sample !== undefined);
  }

  private group(window: Window): { members: Member<Sample>[]; pool?: Sample } {
    return entry(this.groups, this.timeOfDay(window), () => ({ members: [] }));
  }
}
