import { dirname, resolve } from 'node:path';
import { readText } from '../../contract/files.ts';
import { InputError } from '../../contract/problem.ts';
import { readAddress } from '../../kafka/address.ts';
import { asBadInput, Registry, schemaSettings, type RegistrySettings } from '../../kafka/registry.ts';

export interface RegistryOptions {
  /** An address, or the name of a Kafka warehouse in the config. */
  registry?: string;
  registryCa?: string;
  config: string;
}

async function settingsOf(registry: string, { registryCa: ca, config }: RegistryOptions): Promise<RegistrySettings> {
  if (registry.trim() === '') throw new InputError('--registry is empty. If it comes from a variable, set that.');
  if (/[:/]/.test(registry)) return { url: registry, ca, token: process.env.TRIPLINE_REGISTRY_TOKEN || undefined };
  const { parseConfig } = await import('../../config/read.ts');
  const url = parseConfig(await readText(config), config, process.env, ['warehouses']).warehouses[registry]?.url ?? '';
  const base = dirname(resolve(config));
  const settings = /^kafka:/i.test(url) ? schemaSettings(readAddress(url, base).options, base).registry : undefined;
  if (settings) return { ...settings, ...(ca && { ca }) };
  const message = `There is no warehouse ${registry} with a registry in its kafka:// URL.`;
  throw new InputError([{ file: config, message, remedy: 'Name another, or give --registry an address.' }]);
}

/** Does `work` with the registry that the options name, if they name one. */
export async function withRegistry<T>(options: RegistryOptions, work: (registry?: Registry) => Promise<T>): Promise<T> {
  if (options.registry === undefined) return work();
  const registry = await settingsOf(options.registry, options)
    .then((settings) => new Registry(settings))
    .catch(asBadInput);
  return work(registry).finally(() => registry.close());
}
