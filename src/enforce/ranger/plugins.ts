import { z } from 'zod';
import { clock } from '../../time/clock.ts';
import { MINUTE, SECOND } from '../../time/duration.ts';
import type { Report } from '../enforcer.ts';
import { inScope } from '../scope.ts';
import { list } from '../sentences.ts';
import type { RangerApi } from './api.ts';
import { readVersion } from './service.ts';
import type { RangerSettings } from './settings.ts';

const ASK_AGAIN = 2 * SECOND;
/** A plugin takes two polls, 30 seconds apart, to fetch a version and to report it. */
const PATIENCE = 3 * MINUTE;

/**
 * Ranger 2.5 and 2.6 drop the poll in which a plugin reports a version. A plugin applies what it downloads at once, and
 * asks again if that was lost, so after more than one poll the download stands for the report. That is a guess, since
 * Ranger notes a download that never arrives too. So it is made only until Ranger is seen to keep such a report.
 */
const DOWNLOAD_SETTLES = 45 * SECOND;

const version = z.coerce.number().catch(-1);
const pluginShape = z.object({
  serviceName: z.string(),
  hostName: z.string().default(''),
  appType: z.string().default(''),
  // Each plugin's entry repeats the service's version.
  info: z
    .object({
      policyActiveVersion: version,
      policyDownloadedVersion: version,
      latestPolicyVersion: version,
      userstoreDownloadedVersion: z.unknown().optional(),
    })
    .prefault({
      policyActiveVersion: -1,
      policyDownloadedVersion: -1,
      latestPolicyVersion: -1,
    }),
});

interface Plugin {
  name: string;
  active: number;
  fetched: number;
  latest: number;
  /** Whether it has fetched Ranger's users and their groups. */
  hasUsers: boolean;
}

interface VersionSeen {
  version: number;
  since: number;
}

/** How long a plugin has been seen at one version. */
function timeAt(versions: Map<string, VersionSeen>, name: string, at: number): number {
  const seen = versions.get(name);
  if (seen?.version === at) return clock() - seen.since;
  versions.set(name, { version: at, since: clock() });
  return 0;
}

/** Whether the engines' plugins have what Ranger has stored. */
export class Plugins {
  readonly #api: RangerApi;
  readonly #settings: RangerSettings;
  /** For each subject, a version known to hold its state. Without it, anyone's later edit would put every block in doubt. */
  readonly #needs = new Map<string, { state: string; version: number; at: number }>();
  readonly #behind = new Map<string, VersionSeen>();
  readonly #downloads = new Map<string, VersionSeen>();
  #keepsReports = false;

  constructor(api: RangerApi, settings: RangerSettings) {
    this.#api = api;
    this.#settings = settings;
  }

  async read(): Promise<Plugin[]> {
    const { service, ignorePlugins } = this.#settings;
    const all = await this.#api.list(pluginShape, '/plugins/info', { serviceName: service });
    const counted = all.filter(
      ({ serviceName, hostName }) => serviceName === service && !inScope(ignorePlugins, { name: hostName }),
    );
    this.#keepsReports ||= counted.some(
      ({ info }) => info.policyActiveVersion >= 0 && info.policyActiveVersion === info.policyDownloadedVersion,
    );
    const isUnsaid = all.some(({ info }) => info.latestPolicyVersion < 0);
    // A version that cannot be read is one that no plugin can be shown to have.
    const latest = isUnsaid ? ((await readVersion(this.#api, this.#settings)) ?? Infinity) : -1;
    return counted.map(({ hostName, appType, info }) => {
      const name = `${appType} on ${hostName}`;
      const fetched = Math.max(info.policyDownloadedVersion, info.policyActiveVersion);
      const hasSettled = !this.#keepsReports && timeAt(this.#downloads, name, fetched) > DOWNLOAD_SETTLES;
      const active = hasSettled ? fetched : info.policyActiveVersion;
      const hasUsers = Boolean(info.userstoreDownloadedVersion);
      return { name, active, fetched, hasUsers, latest: Math.max(info.latestPolicyVersion, latest) };
    });
  }

  /** Ranger raises the version a moment after a write, so the version to wait for is read at the next request. */
  afterWrite(subject: string): Report {
    this.#needs.delete(subject);
    return { status: 'pending', detail: "Waiting for the engine's plugins to fetch it.", retryIn: ASK_AGAIN };
  }

  /** Undefined once every plugin has the subject's `state`, which is empty when it has no policies. */
  async lag(subject: string, state: string): Promise<Report | undefined> {
    const plugins = await this.read();
    if (plugins.length === 0) {
      const detail = `No plugin has fetched the policies of ${this.#settings.service}, so nothing enforces them.`;
      return state === '' ? undefined : { status: 'pending', detail };
    }
    const needed = this.#needed(subject, state, Math.max(...plugins.map(({ latest }) => latest)));
    const behind = plugins.filter(({ active }) => active < needed);
    if (behind.length === 0) {
      if (state === '') this.#needs.delete(subject);
      return undefined;
    }
    const waiting = behind.filter(({ name, fetched }) => timeAt(this.#behind, name, fetched) <= PATIENCE);
    if (waiting.length > 0) {
      const detail = `Waiting for ${list(waiting.map(({ name }) => name))} to fetch it.`;
      return { status: 'pending', detail, retryIn: ASK_AGAIN };
    }
    const detail =
      `It has not reached ${list(behind.map(({ name }) => name))}, which no longer fetches policies. ` +
      'If that is gone for good, delete it under Audit, Plugin Status in Ranger, or list its host in ignorePlugins.';
    return { status: 'partial', detail };
  }

  #needed(subject: string, state: string, latest: number): number {
    const known = this.#needs.get(subject);
    // One empty state looks like another, and another worker may have blocked and released in between.
    const holds = known?.state === state && (state !== '' || clock() - known.at < PATIENCE);
    if (holds) return Math.min(known.version, latest);
    this.#needs.set(subject, { state, version: latest, at: clock() });
    return latest;
  }
}
