import { z } from 'zod';
import type { TableName } from '../../warehouse/warehouse.ts';
import { sorted } from '../spared.ts';
import { RangerRefusal, type RangerApi } from './api.ts';
import type { Resources } from './policy.ts';
import { isDeny, type Slot } from './record.ts';
import type { RangerSettings } from './settings.ts';

export const LEVELS = { hive: ['database', 'table', 'column'], trino: ['catalog', 'schema', 'table', 'column'] };
export const ANY = '*';
const NO_ZONE = '';
/** A name that no zone or policy lists. */
const UNLISTED = '__tripline__';

const serviceShape = z.object({
  id: z.number(),
  type: z.string(),
  isEnabled: z.boolean().default(true),
  tagService: z.string().nullish(),
});
const definitionShape = z.object({
  options: z.record(z.string(), z.unknown()).nullish(),
  rowFilterDef: z.object({ resources: z.array(z.unknown()).nullish() }).nullish(),
});
const names = z.array(z.string()).default([]);
const zoneHeaders = z.array(z.object({ name: z.string() })).default([]);

/** The values of a resource from the top level down, in lower case: a table, or one of its columns. */
export type Path = string[];

export interface Service extends z.output<typeof serviceShape> {
  type: keyof typeof LEVELS;
  /** When false, Ranger stores deny items and its plugins ignore them. */
  denies: boolean;
  /** Whether its definition has row filters. */
  filters: boolean;
  /** Whether the engine's SQL can tell the groups by which its plugins match a reader. */
  knowsGroups: boolean;
}

/** `usesRangerGroups` says whether a plugin takes users' groups from Ranger. */
export async function readService(
  api: RangerApi,
  settings: RangerSettings,
  usesRangerGroups: () => Promise<boolean>,
): Promise<Service> {
  const { service: name } = settings;
  const service = await ifFound(api.get(serviceShape, `/service/name/${encodeURIComponent(name)}`));
  if (!service) throw new RangerRefusal(`Ranger has no service named ${name}. Check service and url.`);
  const { type } = service;
  if (type !== 'hive' && type !== 'trino') {
    throw new RangerRefusal(`${name} is a ${type} service. Tripline works with hive and trino services.`);
  }
  const { options, rowFilterDef } = await api.get(definitionShape, `/servicedef/name/${type}`);
  // Only an admin may ask this. To anyone else Ranger's lists are silently incomplete.
  await zoneNames(api, settings, resourcesOf(type, [UNLISTED]));
  const denies = String(options?.enableDenyAndExceptionsInPolicies).toLowerCase() !== 'false';
  const knowsGroups = type === 'trino' && !(await usesRangerGroups());
  return { ...service, type, denies, knowsGroups, filters: Boolean(rowFilterDef?.resources?.length) };
}

/** Ranger raises it at each change to the service's policies. */
export async function readVersion(api: RangerApi, { service }: RangerSettings): Promise<number | undefined> {
  const shape = z.object({ policyVersion: z.number().nullish() });
  return (await api.get(shape, `/service/name/${encodeURIComponent(service)}`)).policyVersion ?? undefined;
}

/** `catalog` is the table's catalog in Trino, if that is known. */
export function pathOf({ type }: Service, catalog: string | undefined, table: TableName, column?: string): Path {
  const parts = type === 'trino' ? [catalog, table.schema, table.name] : [table.schema ?? table.database, table.name];
  if (column !== undefined) parts.push(column);
  const pattern = parts.find((part) => part !== undefined && /[*?\\]|\{.*\}/s.test(part));
  if (pattern !== undefined) {
    throw new RangerRefusal(
      `Ranger would take the name ${pattern} as a pattern that matches other names too, and has no way to escape it.`,
    );
  }
  return parts.map((part) => part?.toLowerCase() ?? ANY);
}

/** The table that a policy of Tripline's is on. */
export function tableOf({ type }: Service, resources: Resources): TableName {
  return {
    schema: resources[type === 'trino' ? 'schema' : 'database']?.values[0],
    name: resources.table?.values[0]?.replace(/\$\*$/, '') ?? ANY,
  };
}

export function resourcesOf(type: Service['type'], values: (string | string[])[]): Resources {
  return Object.fromEntries(
    LEVELS[type].slice(0, values.length).map((level, index) => [level, { values: [values[index] ?? []].flat() }]),
  );
}

/** The zones in which a policy on this path must stand. Inside a zone, no policy from outside it counts. */
export async function zonesOf(
  api: RangerApi,
  settings: RangerSettings,
  service: Service,
  path: Path,
): Promise<string[]> {
  if (settings.zone !== undefined) return [settings.zone];
  const ask = (values: Path): Promise<string[] | undefined> =>
    zoneNames(api, settings, resourcesOf(service.type, values));
  const zones = path.includes(ANY) ? undefined : await ask(path);
  if (zones === undefined) {
    const all = await ifFound(api.get(zoneHeaders, `/zones/zone-headers/for-service/${service.id}`));
    return [NO_ZONE, ...sorted((all ?? (await api.get(zoneHeaders, '/zones'))).map(({ name }) => name))];
  }
  if (zones.length === 0) return [NO_ZONE];
  // A zone may hold only some of a table's columns. Ranger may then name the lack of a zone itself.
  const whole = path.length === LEVELS[service.type].length || (await ask([...path, UNLISTED]))?.length;
  return sorted([...(whole ? [] : [NO_ZONE]), ...zones]);
}

/** Undefined from a Ranger that is too old to be asked. */
function zoneNames(api: RangerApi, { service }: RangerSettings, resources: Resources): Promise<string[] | undefined> {
  const query = Object.entries(resources).map(([level, { values }]) => [`resource:${level}`, values.join()] as const);
  return ifFound(api.get(names, `/zone-names/${encodeURIComponent(service)}/resource`, Object.fromEntries(query)));
}

export function ifFound<T>(reply: Promise<T>): Promise<T | undefined> {
  return reply.catch((error: unknown) => {
    if (error instanceof RangerRefusal && error.status === 404) return undefined;
    throw error;
  });
}

/** Why no plugin would act on this kind of policy, although Ranger would store it. */
export function obstacle({ isEnabled, denies, type }: Service, kind: Slot['kind']): string | undefined {
  if (!isEnabled) return 'The service is disabled in Ranger. Enable it.';
  if (denies || !isDeny(kind)) return undefined;
  return `The plugins ignore deny policies. Set enableDenyAndExceptionsInPolicies to true in Ranger's definition of ${type}.`;
}
