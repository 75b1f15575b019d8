import { contractDashboard } from './contract.ts';
import { fleetDashboard } from './fleet.ts';
import { healthDashboard } from './health.ts';

/** The text of each dashboard, by the name of its file. */
export function dashboardFiles(): [name: string, text: string][] {
  return [fleetDashboard, contractDashboard, healthDashboard].map((make) => {
    const dashboard = make().build();
    // The builders leave ids out, and links to a panel need them.
    for (const [index, panel] of (dashboard.panels ?? []).entries()) panel.id = index + 1;
    return [`${dashboard.uid ?? ''}.json`, `${JSON.stringify(dashboard, null, 2)}\n`];
  });
}
