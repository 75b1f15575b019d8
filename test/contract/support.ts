import { parseContract } from '../../src/contract/load.ts';
import { formatProblem, InputError } from '../../src/contract/problem.ts';

/** Four lines, so a body starts on line 5. */
export const HEADER = 'apiVersion: v3.1.0\nkind: DataContract\nid: orders\nversion: 1.0.0\n';

export const load = (body, variables?) => parseContract(HEADER + body, 'c.yaml', { variables });

export const onObject = (keys) => `schema: [{name: t, properties: [{name: a}, {name: amount}], ${keys}}]`;
export const onProperty = (keys) => `schema: [{name: t, properties: [{name: x, ${keys}}]}]`;
export const withRule = (keys) => onProperty(`quality: [{${keys}}]`);
export const withOptions = (type, keys) => onProperty(`logicalType: ${type}, logicalTypeOptions: {${keys}}`);
export const settings = (keys) => `customProperties: [{property: tripline, value: {${keys}}}]`;
export const withSla = (keys) =>
  `schema: [{name: orders, physicalName: raw, properties: [{name: created_at, physicalName: c1}, {name: shipped}]}]
slaProperties: [{${keys}}]`;

export const property = (body) => load(body).objects[0].properties[0];
export const warnings = (body) => load(body).warnings.map(formatProblem).join('\n');

export function refusal(action): InputError {
  try {
    action();
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
  throw new Error('It was accepted.');
}
