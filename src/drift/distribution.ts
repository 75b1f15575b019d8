import type { FixedLimit } from '../contract/drift.ts';
import {
  compareCurves,
  curveOf,
  effectiveSize,
  ksPValue,
  mergeCurves,
  type Curve,
  type DistributionSummary,
} from './ks.ts';
import { percent, rowCount, type Model, type SeriesSettings } from './model.ts';
import { fixedLimits, ShapeModel } from './shape-model.ts';
import { absenceScore, shareDeviation, type Filled, type Signal, type SignalReading } from './signals.ts';
import { straysOf } from './strays.ts';

/** With `d` or `p`, nothing is learned but the baseline. Where a level has both, a window must be past both. */
interface DistributionSettings extends SeriesSettings {
  /** The greatest D that is allowed. */
  d?: FixedLimit;
  /** The least p-value that is allowed. */
  p?: FixedLimit;
}

/** Its messages never quote a value of the column. */
export function distributionModel(settings: DistributionSettings): Model<DistributionSummary> {
  return new ShapeModel(settings, {
    isEmpty: ({ nulls, counts }) => nulls === 0 && counts.length === 0,
    read,
    merge,
    headline: DISTANCE,
    compare,
    report: (d, sample, baseline) => {
      const p = ksPValue(d, sample.total, baseline.total);
      const shown = p < 0.001 ? 'p < 0.001' : `p = ${p.toFixed(3)}`;
      return { text: `KS D = ${d.toFixed(3)} (${shown}) over ${rowCount(sample.total)}`, p };
    },
    fixed: fixedLimits(settings.d, settings.p),
  });
}

const DISTANCE: Signal = { warn: 0.05, fail: 0.1 };
/** A column that moves a lot from day to day has a wide limit on D. These three stay sharp on it. */
const SPIKE: Signal = { warn: 0.1, fail: 0.15 };
const SCALE: Signal = { warn: Math.log(3), fail: Math.log(8) };
const LOST_RANGE: Signal = { warn: 0.15, fail: 0.25 };
/** A unit that changes in a small part of the rows moves D by no more than that part. */
const STRAYS: Signal = { warn: 0.0075, fail: 0.015 };

interface Sample extends Curve, Filled {
  /** Over the values that are finite and not zero: their number, and the sums of log |value| and of its square. */
  logs: { count: number; sum: number; squares: number };
}

function read(summary: DistributionSummary): Sample {
  const curve = curveOf(summary);
  const logs = { count: 0, sum: 0, squares: 0 };
  curve.values.forEach((value, index) => {
    const log = Math.log(Math.abs(value));
    if (!Number.isFinite(log)) return;
    const count = curve.counts[index] ?? 0;
    logs.count += count;
    logs.sum += count * log;
    logs.squares += count * log * log;
  });
  return Object.assign(curve, { nulls: summary.nulls, logs });
}

function merge(a: Sample, b: Sample, sign: 1 | -1): Sample {
  const logs = {
    count: a.logs.count + sign * b.logs.count,
    sum: a.logs.sum + sign * b.logs.sum,
    squares: a.logs.squares + sign * b.logs.squares,
  };
  return Object.assign(mergeCurves(a, b, sign), { nulls: a.nulls + sign * b.nulls, logs });
}

function compare(sample: Sample, baseline: Sample): SignalReading[] {
  const { d, spike, below, above } = compareCurves(sample, baseline);
  const size = effectiveSize(sample.total, baseline.total);
  const lost = Math.max(below, above);
  const readings: SignalReading[] = [
    // This line follows the tail of Kolmogorov's distribution from 3 to 5 deviations.
    { signal: DISTANCE, value: d, bias: 0.8 / Math.sqrt(size), deviation: 0.4 / Math.sqrt(size), explain: () => '' },
    {
      signal: SPIKE,
      value: spike.now - spike.before,
      bias: 1 / size,
      deviation: shareDeviation(spike.now, spike.before, size),
      explain: () => `one value fills ${percent(spike.now)} of rows, against ${percent(spike.before)} before`,
    },
    {
      signal: LOST_RANGE,
      value: lost,
      bias: 1 / size,
      deviation: lost > 0 ? lost / absenceScore(lost, size) : 0,
      explain: () => `no value is as ${below > above ? 'low' : 'high'} as ${percent(lost)} of earlier ones were`,
    },
  ];
  if (sample.logs.count === 0 || baseline.logs.count === 0) return readings;

  const shift = meanLog(sample) - meanLog(baseline);
  const variance = Math.max(logVariance(sample), logVariance(baseline));
  const scale: SignalReading = {
    signal: SCALE,
    value: Math.abs(shift),
    bias: 0,
    deviation: Math.sqrt(variance / effectiveSize(sample.logs.count, baseline.logs.count)),
    explain: () => {
      const times = Number(Math.exp(Math.abs(shift)).toPrecision(2));
      return `values are about ${times} times ${shift > 0 ? 'larger' : 'smaller'} than before`;
    },
  };
  const { now, before, excess, larger } = straysOf(sample, baseline, baseline.logs.count, Math.exp(meanLog(baseline)));
  const strays: SignalReading = {
    signal: STRAYS,
    value: excess,
    bias: 1 / size,
    deviation: shareDeviation(now, before, size),
    explain: () =>
      now > 0.5
        ? scale.explain()
        : `${percent(now)} of rows are far ${larger ? 'larger' : 'smaller'} than earlier ones, as after a change of unit`,
  };
  return [...readings, scale, strays];
}

function meanLog({ logs }: Sample): number {
  return logs.sum / logs.count;
}

function logVariance(sample: Sample): number {
  return Math.max(0, sample.logs.squares / sample.logs.count - meanLog(sample) ** 2);
}
