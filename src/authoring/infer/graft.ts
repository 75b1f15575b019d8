import {
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  type Node,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import { writeFragment, type Keys, type Written } from '../../contract/write.ts';

/** Keys to add to the mapping at `path`. A mapping that is there gets the keys that it lacks, and a list gets the items. */
export interface Graft {
  path: (string | number)[];
  keys: Keys;
}

interface Insertion {
  at: number;
  depth: number;
  text: string;
}

/**
 * Adds to YAML or JSON by inserting text, so that every character that was there stays, with each comment, quote and
 * digit. No value is replaced, and nothing is added to what an anchor shares with another place.
 */
export function graft(text: string, grafts: Graft[]): string {
  const document = parseDocument(text);
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const insertions: Insertion[] = [];

  function append(node: YAMLMap | YAMLSeq, value: Written, depth: number): void {
    const added = writeFragment(value, node.flow ? 'json' : 'yaml');
    if (added === undefined) return;
    if (node.flow) {
      const [start = 0] = node.range ?? [];
      const isEmpty = node.items.length === 0;
      insertions.push({
        at: isEmpty ? start + 1 : endOfItems(node),
        depth,
        text: (isEmpty ? '' : ', ') + added.slice(1, -1),
      });
      return;
    }
    addLines(added, endOfItems(node), indentOf(node), depth);
  }

  function addLines(yaml: string, after: number, indent: number, depth: number): void {
    const lines = yaml.trimEnd().split('\n');
    const margin = newline + ' '.repeat(indent);
    insertions.push({ at: endOfLine(text, after), depth, text: lines.map((line) => margin + line).join('') });
  }

  function indentOf({ range }: Node): number {
    const [start = 0] = range ?? [];
    return start - text.lastIndexOf('\n', start - 1) - 1;
  }

  function extend(map: YAMLMap, keys: Keys, depth: number): void {
    const lacking: Keys = {};
    for (const [key, value] of Object.entries(keys)) {
      const pair = map.items.find((each) => isScalar(each.key) && each.key.value === key);
      const there = pair?.value;
      if (!pair) lacking[key] = value;
      else if (isShared(there)) continue;
      else if (isSeq(there) && Array.isArray(value)) append(there, value, depth + 1);
      else if (isMap(there) && value?.constructor === Object) extend(there, value as Keys, depth + 1);
      else if (isScalar(there) && there.source === '' && there.type === 'PLAIN') {
        const added = writeFragment(value, map.flow ? 'json' : 'yaml');
        if (added === undefined) continue;
        const at = text.indexOf(':', endOf(pair.key)) + 1;
        if (map.flow) insertions.push({ at, depth: depth + 1, text: ` ${added}` });
        else addLines(added, at, indentOf(map) + 2, depth + 1);
      }
    }
    // A key that is written here would hide the one that a merge brings in.
    if (!map.has('<<')) append(map, lacking, depth);
  }

  for (const { path, keys } of grafts) {
    const nodes = [document.contents, ...path.map((_, at) => document.getIn(path.slice(0, at + 1), true))];
    const target = nodes.at(-1);
    if (isMap(target) && !nodes.some(isShared)) extend(target, keys, path.length);
  }

  insertions.sort((one, other) => one.at - other.at || other.depth - one.depth);
  const parts = insertions.map((each, place) => text.slice(insertions[place - 1]?.at ?? 0, each.at) + each.text);
  return parts.join('') + text.slice(insertions.at(-1)?.at ?? 0);
}

const isShared = (node: unknown): boolean => (isCollection(node) || isScalar(node)) && node.anchor !== undefined;

/** A block's own range takes in the comments after it, which belong to what follows. */
function endOf(node: unknown): number {
  if (isCollection(node) && !node.flow) return endOfItems(node);
  return isNode(node) ? ((node as Node).range?.[1] ?? 0) : 0;
}

function endOfItems(node: YAMLMap | YAMLSeq): number {
  if (isSeq(node)) return endOf(node.items.at(-1));
  const last = node.items.at(-1);
  return Math.max(endOf(last?.key), endOf(last?.value));
}

/** Before the line break. A block of text ends after its own. */
function endOfLine(text: string, from: number): number {
  const next = text.indexOf('\n', from - 1);
  return next < 0 ? text.length : next - Number(text[next - 1] === '\r');
}
