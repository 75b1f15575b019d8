import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { stringify } from 'yaml';
import type { CheckResult } from '../src/checks/result.ts';
import type { ContractView } from '../src/loop/views.ts';
import type { Warehouse } from './warehouse.ts';

export const CONTRACT_FILE = 'contracts/flights.odcs.yaml';

/** The real daemon in a process of its own, seen only through its HTTP API. */
export interface Daemon {
  config: string;
  log: string;
  exited: Promise<unknown>;
  isReady: () => Promise<boolean>;
  status: () => Promise<ContractView>;
  /** The newest result of each check. */
  results: () => Promise<CheckResult[]>;
  stop: () => Promise<void>;
}

export function startDaemon(folder: string, address: string, warehouse: Warehouse): Daemon {
  const config = join(folder, 'tripline.yaml');
  const log = join(folder, 'daemon.log');
  const settings = {
    contracts: relative(folder, CONTRACT_FILE),
    listen: address,
    warehouses: { warehouse: { url: warehouse.url('tripline_checks'), enforcers: ['grants'] } },
    enforcers: { grants: { type: 'postgres', url: warehouse.url('tripline_enforcer') } },
  };
  writeFileSync(config, stringify(settings), { mode: 0o600 });

  const output = openSync(log, 'w');
  const child = spawn(process.execPath, ['bin/tripline.js', 'serve', '--config', config], {
    stdio: ['ignore', output, output],
  });
  closeSync(output);
  const exited = once(child, 'exit');

  async function get<Reply>(path: string): Promise<Reply> {
    const response = await fetch(`http://${address}/api/v1/contracts/flights${path}`).catch((cause: unknown) => {
      throw new Error(`The daemon does not answer. See ${log}.`, { cause });
    });
    if (!response.ok) throw new Error(`The daemon answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as Reply;
  }

  return {
    config,
    log,
    exited,
    isReady: () =>
      fetch(`http://${address}/readyz`).then(
        (response) => response.ok,
        () => false,
      ),
    status: () => get(''),
    async results() {
      const { results } = await get<{ results: CheckResult[] }>('/results');
      return results.filter((result, index) => results.findIndex(({ id }) => id === result.id) === index);
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}
