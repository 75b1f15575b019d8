import type { ContractView } from '../../loop/views.ts';
import type { Listed } from './process.ts';
import { labelOf, type Covering, type DbtNode } from './project.ts';

// What to build next, and when each load may end. `pending` is always what was selected and is not built yet.

/** A contract that is not open. */
export interface Obstacle {
  contract: Covering;
  /** The kinds of its checks that fail. */
  failing: string[];
  /** It is only held, for incidents that are repaired. */
  awaitsRebuild: boolean;
  /** What must be rebuilt with its own tables to end its holds. */
  carriers: DbtNode[];
}

export interface Stage {
  build: Set<DbtNode>;
  /** What may not be built yet, with the contracts that stand in its way. It is none for what a failure of dbt's does. */
  waiting: Map<DbtNode, string[]>;
}

export interface PlannedLoad {
  contract: Covering;
  /** The nodes that dbt must be done with before the contract's checks see a whole run. */
  waitsFor: Set<DbtNode>;
  /** The other loads that it is built from. */
  upstream: string[];
}

function reach(from: Iterable<DbtNode>, next: (node: DbtNode) => DbtNode[]): Set<DbtNode> {
  const found = new Set(from);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

/** These nodes, and all that lies upstream of them. */
export const ancestorsOf = (nodes: DbtNode[]): Set<DbtNode> => reach(nodes, ({ parents }) => parents);

const throughViews = (nodes: DbtNode[]): DbtNode[] => [
  ...reach(nodes, (node) => (node.rows === 'none' ? node.parents : [])),
];

/** A table that stays as it is, and that would be held if it had bad rows, answers for all that lies above it. */
const shields = (node: DbtNode, pending: Set<DbtNode>): boolean =>
  !pending.has(node) && node.rows !== 'none' && node.contracts.some(({ enforces }) => enforces);

/** These nodes, and all that their rows come from. */
export const feeding = (nodes: Iterable<DbtNode>, pending: Set<DbtNode>): Set<DbtNode> =>
  reach(nodes, (node) => (shields(node, pending) ? [] : node.parents));

export const contractsOn = (nodes: Iterable<DbtNode>): Covering[] => [
  ...new Set([...nodes].flatMap(({ contracts }) => contracts)),
];

export const isBuildable = ({ table, rows }: DbtNode): boolean => table !== undefined && rows !== 'given';

/** The contracts whose gates decide what may be built. */
export function inputsOf(pending: Set<DbtNode>): Covering[] {
  return contractsOn([...feeding(pending, pending)].filter((node) => !pending.has(node)));
}

/** The tables that checks of these kinds compare with, and those under any that is a view. */
function readBy({ reads }: Covering, kinds = [...reads.keys()]): DbtNode[] {
  return throughViews(kinds.flatMap((kind) => reads.get(kind) ?? []));
}

/**
 * `broken` has what dbt could not build, or whose test failed. With `dropsViews`, the warehouse drops the views on a
 * table that is replaced, so those are built in any case: they hold no rows, and a block covers them.
 */
export function nextStage(pending: Set<DbtNode>, obstacles: Obstacle[], broken: DbtNode[], dropsViews: boolean): Stage {
  const shut = new Set(obstacles.map(({ contract }) => contract));
  const isPending = (node: DbtNode): boolean => pending.has(node);
  // A table that is built without the one that its foreign key points to would breach its contract.
  const comparing = new Map<DbtNode, DbtNode[]>();
  for (const contract of contractsOn(pending).filter((each) => !shut.has(each)))
    for (const read of readBy(contract).filter(isPending))
      comparing.set(read, [...(comparing.get(read) ?? []), ...contract.nodes.filter(isPending)]);
  const children = (node: DbtNode): DbtNode[] => node.children.filter((child) => !shields(child, pending));
  const andBelow = (nodes: DbtNode[]): DbtNode[] =>
    [...reach(nodes, (node) => [...children(node), ...(comparing.get(node) ?? [])])].filter(isPending);

  const waiting = new Map<DbtNode, string[]>(andBelow(broken.flatMap(children)).map((node) => [node, []]));
  for (const { contract, failing, awaitsRebuild } of obstacles) {
    const own = contract.nodes.filter(isPending);
    const compared = readBy(contract, own.length > 0 ? undefined : failing).filter(isPending);
    const repair = feeding([...own, ...compared], pending);
    let stopped = andBelow(contract.nodes.flatMap(children));
    // dbt itself builds what is below only from the new rows. But a load that begins below a held table is held
    // too, and that of a table which keeps its rows could not end the hold.
    if (awaitsRebuild && contract.nodes.every((node) => isPending(node) && node.rows !== 'kept'))
      stopped = andBelow(
        stopped.filter(({ rows, contracts }) => rows === 'kept' && contracts.some((each) => !shut.has(each))),
      );
    for (const node of stopped) if (!repair.has(node)) waiting.set(node, [...(waiting.get(node) ?? []), contract.id]);
  }

  const free = [...pending].filter((node) => !waiting.has(node));
  const replaced = dropsViews ? free.filter(({ rows }) => rows !== 'kept') : [];
  const isSpared = (node: DbtNode): boolean => node.rows === 'none' && isPending(node);
  const build = new Set([...free, ...reach(replaced, (node) => node.children.filter(isSpared))]);
  // Such a view is built a second time only if something under it is still to come.
  for (const view of [...build].filter((node) => waiting.has(node)))
    if ([...feeding([view], pending)].every((node) => build.has(node) || !isPending(node))) waiting.delete(view);
  return { build, waiting };
}

/**
 * Parts what dbt has listed into what this stage gives it, and what it does not. `given` has the ids from earlier
 * stages. A test goes with the last of the nodes that it reads.
 */
export function partListed(
  listed: Listed[],
  nodes: Map<string, DbtNode>,
  { build, waiting }: Stage,
  given: Set<string>,
): { only: Listed[]; without: Listed[] } {
  const isDue = ({ unique_id, depends_on }: Listed): boolean => {
    const node = nodes.get(unique_id);
    if (node) return build.has(node);
    const named = depends_on.nodes.flatMap((id) => nodes.get(id) ?? []);
    const read = reach(named, ({ table, parents }) => (table ? [] : parents));
    return !given.has(unique_id) && ![...read].some((each) => waiting.has(each));
  };
  // To exclude a source or an ephemeral model would exclude its tests, and dbt builds neither.
  const work = listed.filter(({ unique_id }) => {
    const node = nodes.get(unique_id);
    return !node || isBuildable(node);
  });
  return { only: work.filter(isDue), without: work.filter((item) => !isDue(item)) };
}

/** The loads of a stage, those upstream first. `blocked` has the ids of the contracts that are blocked as it begins. */
export function planLoads(build: Set<DbtNode>, blocked: Set<string>): PlannedLoad[] {
  const isBuilt = (node: DbtNode): boolean => build.has(node);
  const needs = new Map(contractsOn(build).map((each) => [each, [...each.nodes, ...readBy(each)].filter(isBuilt)]));
  return [...needs]
    .map(([contract, own]) => {
      const above = [...feeding(contract.nodes.filter(isBuilt), build)].filter(isBuilt);
      const upstream = contractsOn(above).filter((other) => other !== contract);
      // A hold ends only with a load that ends after those of the blocked tables above it.
      const first = upstream.filter(({ id }) => blocked.has(id)).flatMap((other) => needs.get(other) ?? []);
      return { contract, waitsFor: new Set([...own, ...first]), upstream: upstream.map(({ id }) => id) };
    })
    .sort((a, b) => a.upstream.length - b.upstream.length);
}

/**
 * The tables that may keep a hold's bad rows and pass them on to these nodes, with no enforcing contract to hold them.
 * `views` are all the daemon's contracts.
 */
export function carriersOf(
  nodes: DbtNode[],
  { upstreamHolds }: Pick<ContractView, 'upstreamHolds'>,
  views: Pick<ContractView, 'id' | 'mode' | 'tables'>[],
): DbtNode[] {
  if (upstreamHolds.length === 0) return [];
  const coveredBy = (some: typeof views): ((node: DbtNode) => boolean) => {
    const labels = new Set(some.flatMap(({ tables }) => tables.map((table) => table.toLowerCase())));
    return (node) => labels.has(labelOf(node) ?? '');
  };
  const isOrigin = coveredBy(views.filter(({ id }) => upstreamHolds.some(({ contract }) => contract === id)));
  const isEnforced = coveredBy(views.filter(({ mode }) => mode === 'enforce'));
  const spoiled = reach([...ancestorsOf(nodes)].filter(isOrigin), ({ children }) => children);
  const above = reach(
    nodes.flatMap(({ parents }) => parents),
    (node) => (node.rows !== 'none' && isEnforced(node) ? [] : node.parents),
  );
  return [...above].filter((node) => spoiled.has(node) && node.rows !== 'none' && !isEnforced(node));
}

/** Whether none of the old rows is left in these nodes. `built` has all that dbt has built so far. */
export function isRebuild(nodes: DbtNode[], built: Set<DbtNode>): boolean {
  return nodes.every((node) => node.rows === 'given' || (node.rows !== 'kept' && built.has(node)));
}

/** Whether a held contract has no reason left to be: its tables are rebuilt, and its views show none that is blocked. */
export function isFreed({ nodes }: Covering, built: Set<DbtNode>, blocked: Set<Covering>): boolean {
  return throughViews(nodes).every((node) => {
    if (node.rows === 'none' || (node.rows === 'replaced' && built.has(node))) return true;
    return !node.contracts.some((contract) => blocked.has(contract));
  });
}
