import type { Contract } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import { inScope } from '../enforce/scope.ts';
import type { WarehouseBinding } from './config.ts';

/** The one warehouse that a contract runs on. A contract gives only a name; the config alone says where that is. */
export function warehouseFor(contract: Contract, warehouses: Map<string, WarehouseBinding>): WarehouseBinding {
  const servers = contract.servers.map(({ name }) => name);
  const matches = [...warehouses.values()].filter(({ name, contracts }) =>
    servers.length > 0 ? servers.includes(name) : inScope(contracts, { name: contract.id }),
  );
  const [match, ...others] = matches;
  if (match && others.length === 0) return match;

  const refuse = (message: string, remedy: string): InputError =>
    new InputError([{ file: contract.file, line: contract.servers[0]?.line ?? 1, message, remedy }]);
  if (match) {
    const names = matches.map(({ name }) => name).join(', ');
    throw refuse(`The contract matches several warehouses: ${names}.`, 'Keep one of them for it in the config.');
  }
  const known = [...warehouses.keys()].join(', ') || 'none';
  throw servers.length > 0
    ? refuse(
        `The contract matches no warehouse: its servers are ${servers.join(', ')}, and the config has ${known}.`,
        "Add a warehouse to the config under the server's name.",
      )
    : refuse(
        'The contract matches no warehouse, because it names no server.',
        `Give it a server, or add "${contract.id}" to a warehouse's contracts in the config.`,
      );
}

/** The schema that the contract's tables are in on that warehouse, if it says. */
export function schemaOn(contract: Contract, warehouse: string | undefined): string | undefined {
  const server = contract.servers.find(({ name }) => name === warehouse);
  if (!server?.unresolved?.includes('schema')) return server?.schema;
  // Taken as it stands, it would make every table look missing.
  const message = `The schema of the server ${server.name} holds a variable that has no value: ${server.schema ?? ''}.`;
  throw new InputError([
    { file: contract.file, line: server.line, message, remedy: 'Write the name out, or give a default.' },
  ]);
}
