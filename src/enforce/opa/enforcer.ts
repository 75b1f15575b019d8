import { describeError, keepSecret } from '../../telemetry/secrets.ts';
import { type Finding, tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import type { Block, Enforcer, Hold, Preview, Report } from '../enforcer.ts';
import { HttpClient } from '../http.ts';
import { distinctTables, enforcerOf, holdsIn, type Owner, patchFor, type TableHold } from './entries.ts';
import { type Flaw, policyFlaw, siteFlaw } from './read-back.ts';
import { OpaRefusal, Replica } from './replica.ts';
import type { OpaSettings } from './settings.ts';

const POLICY_STATES = {
  current: "has Tripline's policy",
  operator: 'has a package tripline that was loaded from elsewhere',
  changed: "has another version of Tripline's policy, which the next block replaces",
  absent: "gets Tripline's policy with the first block",
};

/** `name` is the enforcer's name in the config. It marks the entries that are this enforcer's, on an OPA that several share. */
export function openOpa(settings: OpaSettings, name = settings.catalog ?? 'opa'): Enforcer {
  return new OpaEnforcer(settings, name);
}

class OpaEnforcer implements Enforcer {
  readonly #settings: OpaSettings;
  readonly #owner: Owner;
  readonly #http = new HttpClient();
  readonly #replicas: Replica[];

  constructor(settings: OpaSettings, name: string) {
    if (settings.token !== undefined) keepSecret(settings.token);
    this.#settings = settings;
    this.#owner = { enforcer: name, catalog: settings.catalog };
    this.#replicas = [...new Set([settings.url].flat())].map((url) => new Replica(url, settings.token, this.#http));
  }

  async block({ contract, checkers, reason, ...block }: Block): Promise<Report> {
    const exempt = [...new Set([...this.#settings.exempt, ...block.exempt])];
    const holds = distinctTables(block.tables).map((table) => ({ contract, table, checkers, exempt, reason }));
    if (holds.length === 0) return this.release(contract);

    const flaw = await this.#everywhere('partial', async (replica) => {
      await replica.ensurePolicy();
      return (await this.#write(replica, contract, holds)) ?? this.#readBack(replica, contract, holds);
    });
    const tables = holds.map(({ table }) => tableLabel(table)).join(', ');
    const spared = [...new Set([...checkers, ...exempt])].join(', ');
    return flaw ?? { status: 'enforced', detail: `OPA denies ${tables} to everyone${spared && ` but ${spared}`}.` };
  }

  async release(contract: string): Promise<Report> {
    const flaw = await this.#everywhere('pending', (replica) => this.#write(replica, contract, []));
    return flaw ?? { status: 'enforced', detail: 'OPA holds no block for this contract.' };
  }

  /** What any replica holds. One that is down does not hide the holds of the others. */
  async held(): Promise<Hold[]> {
    const reads = this.#replicas.map((replica) => replica.blocked());
    const documents = (await Promise.allSettled(reads)).flatMap((read) =>
      read.status === 'fulfilled' ? [read.value] : [],
    );
    if (documents.length === 0) await Promise.all(reads);

    const tables = new Map<string, TableName[]>();
    for (const { contract, table } of documents.flatMap((blocked) => holdsIn(blocked, this.#owner))) {
      tables.set(contract, [...(tables.get(contract) ?? []), table]);
    }
    return [...tables].map(([contract, all]) => ({ contract, tables: distinctTables(all) }));
  }

  async preview({ checkers, exempt }: Block): Promise<Preview> {
    const flaw = await this.#everywhere('partial', async (replica) => {
      await replica.tryWriting();
      return undefined;
    });
    const spared = new Map([
      ...exempt.map((who) => [who, 'exempt in the contract'] as const),
      ...this.#settings.exempt.map((who) => [who, "exempt in the enforcer's settings"] as const),
      ...checkers.map((who) => [who, 'runs the checks'] as const),
    ]);
    return {
      blocked: ['everyone else whose reads OPA decides'],
      spared: [...spared].map(([who, why]) => ({ who, why })),
      unblockable:
        flaw?.status === 'partial' ? [{ who: 'readers behind a replica that is down', why: flaw.detail }] : [],
      refusal: flaw?.status === 'failed' ? flaw.detail : undefined,
    };
  }

  async diagnose(): Promise<Finding[]> {
    const findings = (await Promise.all(this.#replicas.map((replica) => this.#diagnose(replica)))).flat();
    if (this.#settings.verify !== undefined) return findings;
    const message =
      "A block works only if your engine's rule uses data.tripline.deny. Set verify to have that checked.";
    return [...findings, { level: 'warning', message }];
  }

  close(): Promise<void> {
    return this.#http.close();
  }

  async #diagnose(replica: Replica): Promise<Finding[]> {
    try {
      const owners = new Set(Object.values(await replica.blocked()).flatMap((entry) => enforcerOf(entry) ?? []));
      owners.delete(this.#owner.enforcer);
      await replica.tryWriting();
      return [
        { level: 'ok', message: `${replica.name} takes blocks, and ${POLICY_STATES[await replica.policyState()]}.` },
        ...[...owners].map((other): Finding => ({
          level: 'warning',
          message: `${replica.name} also holds blocks of an enforcer named ${other}, which alone can release them.`,
        })),
      ];
    } catch (error) {
      return [{ level: 'error', message: describeError(error) }];
    }
  }

  /** Makes `holds` all that the contract holds on one replica. */
  async #write(replica: Replica, contract: string, holds: TableHold[]): Promise<Flaw | undefined> {
    const patch = patchFor(await replica.blocked(), this.#owner, contract, holds);
    if (patch.length === 0) return undefined;
    await replica.patch(patch);
    if (patchFor(await replica.blocked(), this.#owner, contract, holds).length === 0) return undefined;
    const detail = `${replica.name} does not show what it was just sent. If it is a load balancer, list the replicas as url.`;
    return { status: 'pending', detail };
  }

  async #readBack(replica: Replica, contract: string, holds: TableHold[]): Promise<Flaw | undefined> {
    const { verify } = this.#settings;
    const flaws: Flaw[] = [];
    for (const hold of holds) {
      let flaw = await policyFlaw(replica, this.#owner, hold);
      if (verify !== undefined) flaw ??= await siteFlaw(replica, this.#owner, hold, verify);
      if (flaw?.locksOut) {
        await this.#write(replica, contract, []);
        return flaw;
      }
      if (flaw) flaws.push(flaw);
    }
    return worst(flaws);
  }

  /** Runs `work` on every replica. Rejects when none can be reached; while only some cannot, that is `whenDown`. */
  async #everywhere(
    whenDown: Report['status'],
    work: (replica: Replica) => Promise<Report | undefined>,
  ): Promise<Report | undefined> {
    const outages: unknown[] = [];
    const attempt = (replica: Replica): Promise<Report | undefined> =>
      work(replica).catch((error: unknown) => {
        if (error instanceof OpaRefusal) return { status: 'failed', detail: error.message };
        outages.push(error);
        return { status: whenDown, detail: `${describeError(error)}.` };
      });
    const flaws = await Promise.all(this.#replicas.map(attempt));
    if (outages.length === this.#replicas.length) throw outages[0];
    return worst(flaws.filter((flaw) => flaw !== undefined));
  }
}

function worst(flaws: Report[]): Report | undefined {
  const status = (['failed', 'partial', 'pending'] as const).find((each) => flaws.some((flaw) => flaw.status === each));
  return status && { status, detail: flaws.map(({ detail }) => detail).join(' ') };
}
