/* eslint-disable @typescript-eslint/no-deprecated -- the classic model, which older Grafanas read as well */
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DATASOURCE } from './panels.ts';

export type Board = dashboard.DashboardBuilder;

const TAG = 'tripline';

/** One of the values that `label` has in the series of `selector`. */
export function choice(name: string, label: string, selector: string): dashboard.QueryVariableBuilder {
  const query = `label_values(${selector}, ${label})`;
  return new dashboard.QueryVariableBuilder(name)
    .datasource(DATASOURCE)
    .query(query)
    .definition(query)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalCaseInsensitiveAsc);
}

/** Any number of them, and at first all. */
export function choices(name: string, label: string, selector: string): dashboard.QueryVariableBuilder {
  return choice(name, label, selector).multi(true).includeAll(true).current({ text: 'All', value: '$__all' });
}

/** What the three dashboards share. An installation is one job, so that two never mix in one Prometheus. */
export function board(name: string, title: string, from: string): Board {
  const others = new dashboard.DashboardLinkBuilder('Tripline')
    .type(dashboard.DashboardLinkType.Dashboards)
    .tags([TAG])
    .includeVars(true);
  return new dashboard.DashboardBuilder(`Tripline: ${title}`)
    .uid(`tripline-${name}`)
    .tags([TAG])
    .time({ from, to: 'now' })
    .refresh('1m')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(others)
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
    .withVariable(choice('job', 'job', 'tripline_store_up').label('Installation'));
}
