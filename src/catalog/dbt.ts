import { stat } from 'node:fs/promises';
import type { Catalog, Lineage, LineageNode } from './catalog.ts';
import { ownersIn, readManifest, relationOf, type DbtManifest, type DbtResource } from './dbt-manifest.ts';
import { Graph } from './graph.ts';
import { spellTable, type WarehouseAddress } from './names.ts';

/** Tests, analyses and hooks read a model, but nobody depends on what they give. */
const READERS = ['test', 'analysis', 'operation', 'sql_operation'];

export function openDbt(file: string, home: WarehouseAddress, every: number): Catalog {
  const read = async (): Promise<Lineage> => dbtLineage(await readManifest(file), home.name);
  return {
    every,
    warehouse: home.name,
    carriesHolds: true,
    reader: {
      fromTables: false,
      async stamp() {
        const info = await stat(file).catch(() => undefined);
        return [home.name, file, info?.size, info?.mtimeMs].join();
      },
      read,
    },
    async diagnose(tables) {
      const lineage = await read();
      const all = { id: '', warehouse: home.name, owners: [], tables, inputs: [], consumers: [] };
      const own = new Graph([home], [all], [lineage]).tablesOf('');
      const linked = own.filter(({ upstream, downstream }) => upstream.length + downstream.length > 0).length;
      const message = `The manifest has ${lineage.edges.length} edges, and lineage for ${linked} of the ${own.length} tables under contract.`;
      return linked === 0 && own.length > 0
        ? [{ level: 'warning', message: `${message} Was it written for the target that ${home.name} is?` }]
        : [{ level: 'ok', message }];
    },
    close: () => Promise.resolve(),
  };
}

export function dbtLineage(manifest: DbtManifest, warehouse: string): Lineage {
  const { nodes, sources, exposures, metrics, semantic_models, saved_queries } = manifest;
  const items = [sources, nodes, exposures, semantic_models, metrics, saved_queries]
    .flatMap((section) => Object.values(section))
    .filter(({ resource_type, config }) => !READERS.includes(resource_type) && config.enabled !== false);
  const places = new Map(items.map(({ unique_id }, index) => [unique_id, index]));
  const ownersOf = ownersIn(manifest);
  return {
    nodes: items.map((item) => ({ ...nodeOf(item, warehouse), owners: ownersOf(item) })),
    edges: items.flatMap(({ depends_on }, to) =>
      depends_on.nodes.flatMap((id): Lineage['edges'] => {
        const from = places.get(id);
        return from === undefined ? [] : [[from, to]];
      }),
    ),
  };
}

function nodeOf(item: DbtResource, warehouse: string): LineageNode {
  const relation = relationOf(item);
  // relation_name is what dbt puts into its SQL, so its quotes say how the engine reads the name.
  if (relation)
    return {
      table: item.relation_name ? { warehouse, name: item.relation_name, sql: true } : spellTable(warehouse, relation),
    };
  const kind = item.resource_type === 'exposure' ? (item.type ?? 'exposure') : item.resource_type.replace('_', ' ');
  return { key: `dbt ${warehouse} ${item.unique_id}`, kind, name: item.label ?? item.name, url: item.url };
}
