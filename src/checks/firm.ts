import type { DataObject, Property } from '../contract/model.ts';
import type { PlannedCheck } from './kind.ts';
import { columnsOf, withParts } from './paths.ts';

/**
 * An object without the promises whose checks only warn, or tolerate some bad rows. A schema is compared with this, so
 * that allowing what a record may do without a breach is no breach either.
 */
export function firmPart(object: DataObject, checks: PlannedCheck[]): DataObject {
  const key = (kind: string, column = ''): string => `${kind} ${column}`;
  const loose = new Set(
    checks
      .filter((check) => check.object === object.name && (check.severity !== 'error' || Number(check.tolerance) > 0))
      .flatMap(({ kind, column, line }) => [key(kind, column), key(`${kind} ${line}`, column)]),
  );
  const columns = new Map(withParts(columnsOf(object)).map(({ property, column }) => [property, column]));

  function firm(property: Property): Property {
    const holds = (kind: string): boolean => !loose.has(key(kind, columns.get(property)));
    const { logicalType, required, rules, properties, items, map } = property;
    return {
      ...property,
      logicalType: holds('type') ? logicalType : undefined,
      required: required && holds('required'),
      enum: holds('enum') ? property.enum : undefined,
      rules: rules.filter(({ line }) => holds(`invalidValues ${line}`)),
      properties: properties.map(firm),
      items: items && firm(items),
      map: map && { ...map, value: firm(map.value) },
    };
  }
  return {
    ...object,
    closed: object.closed && !loose.has(key('closed')),
    forbidden: object.forbidden.filter((name) => !loose.has(key('forbidden', name))),
    properties: object.properties.map(firm),
  };
}
