import * as units from '@grafana/grafana-foundation-sdk/units';
import type { Column, Look } from './panels.ts';
import { fact } from './queries.ts';

export const SHARE: Look = { unit: units.PercentUnit, decimals: 2 };
export const DURATION: Look = { unit: units.Seconds };
export const PER_THOUSAND: Look = { decimals: 2 };
export const BUDGET: Look = { unit: units.PercentUnit, decimals: 0, colors: ['red', [0, 'orange'], [0.25, 'green']] };
export const RED_IF_ANY: Look = { colors: ['green', [1, 'red']] };
export const ORANGE_IF_ANY: Look = { colors: ['green', [1, 'orange']] };

export function targetColumns(by: string, scope: string): [Column, ...Column[]] {
  const exact: Look = { unit: units.PercentUnit, decimals: 3 };
  return [
    { title: 'Error budget left', expression: fact(by, 'tripline_sla_error_budget_left_ratio', scope), ...BUDGET },
    { title: 'Attained', expression: fact(by, 'tripline_sla_attainment_ratio', scope), ...exact },
    { title: 'Target', expression: fact(by, 'tripline_sla_target_ratio', scope), ...exact },
  ];
}
