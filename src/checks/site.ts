import type { Clause, DataObject, Property } from '../contract/model.ts';
import type { Draft, Site } from './kind.ts';

export function columnsOf(object: DataObject): Site[] {
  return object.properties.map((property) => ({ object, property, column: property.name }));
}

export function partsOf(site: Site): Site[] {
  const { object, property, column } = site;
  const part = (step: NonNullable<Site['parent']>['step'], own?: Property): Site[] =>
    own
      ? [{ object, property: own, column: `${column}.${step === 'field' ? own.name : step}`, parent: { site, step } }]
      : [];
  return [
    ...property.properties.flatMap((field) => part('field', field)),
    ...part('items', property.items),
    ...part('keys', property.map?.key),
    ...part('values', property.map?.value),
  ];
}

/** These, and all their parts at any depth. */
export function withParts(sites: Site[]): Site[] {
  return sites.flatMap((site) => [site, ...withParts(partsOf(site))]);
}

/** The property with this logical name or path. */
export function siteNamed(object: DataObject, column: string): Site {
  const named = (site: Site): boolean => site.column === column;
  const columns = columnsOf(object);
  const site = columns.find(named) ?? withParts(columns).find(named);
  if (!site) throw new Error(`${object.name} declares no property ${column}.`);
  return site;
}

export function rootOf(site: Site): Site {
  return site.parent ? rootOf(site.parent.site) : site;
}

/** What the checks of one kind on one table or property have in common. */
export function about(
  subject: Site | DataObject,
  kind: string,
  clause: Clause,
): Pick<Draft, 'id' | 'kind' | 'clause' | 'object' | 'column' | 'line'> {
  if (!('property' in subject)) {
    return { id: `${subject.name}.${kind}`, kind, clause, object: subject.name, line: subject.line };
  }
  const { object, column, property } = subject;
  return { id: `${object.name}.${column}.${kind}`, kind, clause, object: object.name, column, line: property.line };
}
