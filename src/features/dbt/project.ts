import { basename, dirname, join } from 'node:path';
import { relationOf, type DbtManifest, type DbtResource } from '../../catalog/dbt-manifest.ts';
import { parseContract } from '../../contract/load.ts';
import type { DataObject } from '../../contract/model.ts';
import type { ContractView } from '../../loop/views.ts';
import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import type { Listed } from './process.ts';

/** A source, or something that dbt builds. */
export interface DbtNode {
  id: string;
  name: string;
  parents: DbtNode[];
  children: DbtNode[];
  /** An ephemeral model has none. */
  table?: TableName;
  /**
   * What building it does to its rows.
   * - `none`: it has none of its own, being a view or ephemeral.
   * - `replaced`: none of the old ones is left.
   * - `kept`: old ones may be left, as in an incremental model or a snapshot.
   * - `given`: it is a source, which dbt does not build.
   */
  rows: 'none' | 'replaced' | 'kept' | 'given';
  /** Whether `--full-refresh` would replace its rows. */
  refreshable: boolean;
  contracts: Covering[];
}

/** A contract, as far as it bears on the project. */
export interface Covering {
  id: string;
  enforces: boolean;
  nodes: DbtNode[];
  /** The tables that its checks compare its own with, by the kind of check. */
  reads: Map<string, DbtNode[]>;
}

const REPLACING = ['table', 'seed', 'materialized_view'];
const REFRESHABLE = ['incremental', 'dynamic_table'];

export function nodesOf({ nodes, sources }: DbtManifest, fullRefresh: boolean): Map<string, DbtNode> {
  const items = [...Object.values(sources), ...Object.values(nodes)].filter(({ resource_type }) =>
    ['source', 'model', 'seed', 'snapshot'].includes(resource_type),
  );
  const all = new Map(items.map((item) => [item.unique_id, nodeOf(item, fullRefresh)]));
  for (const { unique_id, depends_on } of items) {
    const child = all.get(unique_id);
    for (const parent of depends_on.nodes.flatMap((id) => all.get(id) ?? [])) {
      child?.parents.push(parent);
      if (child) parent.children.push(child);
    }
  }
  return all;
}

function nodeOf(item: DbtResource, fullRefresh: boolean): DbtNode {
  const { materialized = '', full_refresh } = item.config;
  const refreshable = REFRESHABLE.includes(materialized) && full_refresh !== false;
  const replaced = REPLACING.includes(materialized) || (refreshable && (full_refresh ?? fullRefresh));
  const own = ['view', 'ephemeral'].includes(materialized) ? 'none' : replaced ? 'replaced' : 'kept';
  return {
    id: item.unique_id,
    name: item.version === undefined ? item.name : `${item.name}.v${item.version}`,
    parents: [],
    children: [],
    table: relationOf(item),
    rows: item.resource_type === 'source' ? 'given' : own,
    refreshable,
    contracts: [],
  };
}

/** As a contract's view lists its tables, in lower case. */
export const labelOf = ({ table }: DbtNode): string | undefined => table && tableLabel(table).toLowerCase();

const wordsIn = (text: string): string[] => text.toLowerCase().split(/[^\p{L}\p{N}_$]+/u);

/**
 * Makes a function that finds the nodes which a contract's checks read. A table counts once its name is among a
 * rule's words, since one too many only puts a check off, and one too few would let it see half a run.
 */
export function readsAmong(
  nodes: DbtNode[],
  views: ContractView[],
): (source: string, view: ContractView) => Covering['reads'] {
  const byFile = new Map(views.map((view) => [view.file, view]));
  const byWord = new Map<string, DbtNode[]>();
  for (const node of nodes) {
    const word = node.table && wordsIn(node.table.name).findLast(Boolean);
    if (word) byWord.set(word, [...(byWord.get(word) ?? []), node]);
  }
  const named = (texts: string[]): DbtNode[] =>
    [...new Set(texts.flatMap(wordsIn))].flatMap((word) => byWord.get(word) ?? []);

  return (source, { id, file, tables }) => {
    let objects: DataObject[];
    try {
      ({ objects } = parseContract(source, file ?? id));
    } catch {
      // It has variables that only the daemon can fill.
      return new Map([['sql', named([source])]]);
    }
    const rules = objects.flatMap((object) => [object, ...object.properties].flatMap((each) => each.rules));
    const referenced = objects
      .flatMap(({ foreignKeys }) => foreignKeys)
      .flatMap(({ to }) => {
        if (to.type === 'local') return tables;
        return to.type === 'file' ? (byFile.get(join(dirname(file ?? ''), to.file))?.tables ?? []) : [];
      })
      .map((label) => label.toLowerCase());
    return new Map([
      ['foreignKey', named(referenced).filter((node) => referenced.includes(labelOf(node) ?? ''))],
      ['reconcile', named(rules.flatMap((rule) => (rule.type === 'reconcile' ? rule.other.table : [])))],
      ['sql', named(rules.flatMap((rule) => (rule.type === 'sql' ? rule.query : [])))],
    ]);
  };
}

/** Selects this node alone. By its name only, a model would bring along a folder that has the same name. */
export function selectorOf({ fqn, original_file_path }: Listed): string {
  const literal = (text: string): string => text.replace(/[\s,*[\]+@:]/g, '?');
  return `fqn:${literal(fqn.join('.'))},file:${literal(basename(original_file_path))}`;
}
