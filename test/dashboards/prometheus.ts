import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findProgram, freePort, serverProcess } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';
import { FOLDER } from './grafana.ts';

/** A Prometheus with the shipped rules, for as long as the current test. `jobs` names the URLs of each job. */
export async function startPrometheus(jobs, { groups, alertmanager } = {}) {
  const { folder } = scratch({
    'rules.yaml': { groups },
    'prometheus.yaml': {
      global: { scrape_interval: '2s', evaluation_interval: '2s' },
      rule_files: [groups ? 'rules.yaml' : join(FOLDER, 'prometheus/rules.yaml')],
      alerting: alertmanager && { alertmanagers: [{ static_configs: [{ targets: [alertmanager] }] }] },
      scrape_configs: Object.entries(jobs).map(([job_name, urls]) => ({
        job_name,
        static_configs: [{ targets: urls.map((url) => new URL(url).host) }],
      })),
    },
  });
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const server = serverProcess({
    command: findProgram('prometheus'),
    args: ['--config.file=prometheus.yaml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
    options: { cwd: folder },
    ready: async () => (await fetch(`${url}/api/v1/alerts`)).json(),
    signal: 'SIGKILL',
  });
  onTestFinished(() => server.stop());
  await server.start();
  return url;
}
