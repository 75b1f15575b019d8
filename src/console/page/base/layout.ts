export interface Edge {
  from: number;
  to: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** The top left corner of each node's box, which is as wide as its column. */
  boxes: Map<number, Point & { width: number }>;
  /** Each from the right of one box to the left of another. One that closes a cycle is `backward`, and flows the other way. */
  lines: (Edge & { points: Point[]; backward: boolean })[];
}

export const BOX_HEIGHT = 62;
const LEAST_WIDTH = 150;
const GAP = { x: 40, y: 12 };
/** The room that a line takes where it passes through a column. */
const LANE = 2;

interface Slot extends Point {
  id?: number;
  width: number;
  height: number;
  before: Slot[];
}

/** Puts the nodes in columns so that data flows to the right, and no line runs behind a box. */
export function layOut(ids: number[], edges: Edge[], widthOf: (id: number) => number): Layout {
  const order = new Map(flowOrder(ids, edges).map((id, index) => [id, index]));
  const place = (id: number): number => order.get(id) ?? 0;
  const forward = edges
    .map((edge) => {
      const backward = place(edge.from) > place(edge.to);
      return { ...edge, backward, left: backward ? edge.to : edge.from, right: backward ? edge.from : edge.to };
    })
    .sort((a, b) => place(a.left) - place(b.left));
  const column = new Map(ids.map((id) => [id, 0]));
  const columnOf = (id: number): number => column.get(id) ?? 0;
  for (const { left, right } of forward) column.set(right, Math.max(columnOf(right), columnOf(left) + 1));

  const columns: Slot[][] = [];
  const add = (at: number, height: number, id?: number): Slot => {
    const slot = { id, x: 0, y: 0, width: id === undefined ? 0 : widthOf(id), height, before: [] };
    (columns[at] ??= []).push(slot);
    return slot;
  };
  const slots = new Map(ids.map((id) => [id, add(columnOf(id), BOX_HEIGHT, id)]));
  // The lines from one node share their lanes.
  const lanes = new Map<string, Slot>();
  const routes = forward.map(({ left, right, ...edge }) => {
    const route = [slots.get(left)];
    for (let at = columnOf(left) + 1; at < columnOf(right); at++) {
      const lane = lanes.get(`${left} ${at}`) ?? add(at, LANE);
      lanes.set(`${left} ${at}`, lane);
      route.push(lane);
    }
    const whole = [...route, slots.get(right)].flatMap((slot) => slot ?? []);
    whole.forEach((slot, index) => slot.before.push(...whole.slice(Math.max(index - 1, 0), index)));
    return { edge, whole };
  });

  const heightOf = (all: Slot[]): number => all.reduce((sum, slot) => sum + slot.height + GAP.y, -GAP.y);
  const height = Math.max(0, ...columns.map(heightOf));
  const middle = (slot: Slot): number => slot.y + slot.height / 2;
  const pull = ({ before }: Slot): number => before.reduce((sum, slot) => sum + middle(slot), 0) / (before.length || 1);
  let x = 0;
  for (const all of columns) {
    const width = Math.max(LEAST_WIDTH, ...all.map((slot) => slot.width));
    for (const slot of all) [slot.x, slot.width] = [x, width];
    x += width + GAP.x;
    let y = (height - heightOf(all)) / 2;
    for (const slot of all.sort((a, b) => pull(a) - pull(b))) [slot.y, y] = [y, y + slot.height + GAP.y];
  }

  const across = (slot: Slot): Point[] => [slot.x, slot.x + slot.width].map((x) => ({ x, y: middle(slot) }));
  return {
    width: x - GAP.x,
    height,
    boxes: slots,
    lines: routes.map(({ edge, whole }) => ({ ...edge, points: whole.flatMap(across).slice(1, -1) })),
  };
}

/** Each node before those that it feeds, except where that would close a cycle. */
function flowOrder(ids: number[], edges: Edge[]): number[] {
  const seen = new Set<number>();
  const finished: number[] = [];
  const visit = (id: number): void => {
    if (seen.has(id)) return;
    seen.add(id);
    for (const { from, to } of edges) if (from === id) visit(to);
    finished.push(id);
  };
  ids.forEach(visit);
  return finished.reverse();
}
