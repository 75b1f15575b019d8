import { isLosslessNumber, stringify, type LosslessNumber } from 'lossless-json';
import { Document, isScalar, Pair, Scalar, YAMLMap, YAMLSeq, type Node, type ScalarTag } from 'yaml';

/** A value, and the comment that goes with it. */
export class Noted {
  readonly value: Written;
  readonly note: string;

  constructor(value: Written, note: string) {
    this.value = value;
    this.note = note;
  }
}

/** A part of a contract that is yet to be written. Undefined values and empty lists and mappings are left out. */
export type Written = string | number | boolean | null | undefined | LosslessNumber | Noted | Written[] | Keys;
export interface Keys {
  [key: string]: Written;
}

const EXACT_NUMBER: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: isLosslessNumber,
  resolve: (text) => text,
  stringify: ({ value }) => String(value),
};
const ON_ONE_LINE = new Set(['implementation', 'checks']);

/** The keys that every drafted contract starts with. A `draft` is checked, and blocks nobody. */
export function draftHeader(id: string, version = '0.1.0'): Keys {
  const status = new Noted('draft', 'Checked, but blocks nobody. Write active to enforce it.');
  return { apiVersion: 'v3.1.0', kind: 'DataContract', id, version, status };
}

/** The `customProperties` that hold Tripline's own settings. */
export function ownSettings(value: Keys): Written {
  return toNode(value) && [{ property: 'tripline', value }];
}

/** ODCS text, with each of `preface` as a line of comment above it. */
export function writeContract(contract: Keys, preface: string[]): string {
  return asYaml(toNode(contract), preface);
}

/** A part of a contract, to be put into the text of one. JSON is on one line, with no comments. Undefined if it is empty. */
export function writeFragment(value: Written, format: 'yaml' | 'json'): string | undefined {
  const node = toNode(value);
  return node && (format === 'json' ? stringify(node.toJSON()) : asYaml(node, []));
}

function asYaml(node: Node | undefined, preface: string[]): string {
  // Other tools read YAML 1.1, in which a bare NO is false and 18:30 a number.
  const document = new Document(null, { compat: 'yaml-1.1', customTags: [EXACT_NUMBER] });
  document.contents = node ?? null;
  document.commentBefore = preface.map(comment).join('\n');
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, singleQuote: true });
}

const comment = (text: string): string => ` ${text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, ' ')}`;

/** ODCS has no escape for text that looks like a variable, so its brace is given as another variable's default. */
const asText = (text: string): string => text.replace(/\$\{(?=[A-Za-z_]\w*(?:\}|:-))/g, () => '$${TRIPLINE_BRACE:-{}');

function toNode(value: Written, flow = false): Node | undefined {
  if (value === undefined) return undefined;
  if (value instanceof Noted) {
    const node = toNode(value.value, flow);
    if (node) node[isScalar(node) ? 'comment' : 'commentBefore'] = comment(value.note);
    return node;
  }
  if (typeof value === 'string') return new Scalar(asText(value));
  if (value === null || typeof value !== 'object' || isLosslessNumber(value)) return new Scalar(value);

  if (Array.isArray(value)) {
    const list = new YAMLSeq<Node>();
    list.items = value.flatMap((item) => toNode(item, flow) ?? []);
    list.flow = list.items.every((item) => isScalar(item) && item.comment === undefined);
    return list.items.length > 0 ? list : undefined;
  }
  const map = new YAMLMap();
  map.flow = flow;
  for (const [key, part] of Object.entries(value)) {
    const node = toNode(part, ON_ONE_LINE.has(key));
    if (node) map.items.push(new Pair(new Scalar(key), node));
  }
  return map.items.length > 0 ? map : undefined;
}
