/** Every object nested in a value, itself included. */
export function nodes(value) {
  if (typeof value !== 'object' || value === null) return [];
  return [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(nodes)];
}

/** What a person sees of some blocks. */
export function visibleText(blocks): string {
  const ownLine = /^(plain_text|mrkdwn|rich_text_section|rich_text_preformatted)$/;
  return nodes(blocks)
    .map((node) => (ownLine.test(node.type) ? '\n' : '') + (typeof node.text === 'string' ? node.text : ''))
    .join('')
    .trim();
}

/** The mentions and links that Slack would make of a message's markup. */
export function liveMarkup({ text = '', blocks }): string[] {
  const markup = nodes(blocks).filter((node) => node.type === 'mrkdwn');
  return [
    ...[text, ...markup.map((node) => node.text)].flatMap((each) => each.match(/<[^<>]+>/g) ?? []),
    ...markup.flatMap((node) => (node.verbatim ? [] : (node.text.match(/@(channel|here|everyone)/g) ?? []))),
  ];
}

const within = (value, most: number) => value?.length >= 1 && value.length <= most;
const plain = (value, most: number) => value?.type === 'plain_text' && within(value.text, most);

const RULES = {
  header: (node) => plain(node.text, 150),
  section: (node) =>
    (node.text || node.fields) &&
    (!node.text || within(node.text.text, 3000)) &&
    (!node.fields || (within(node.fields, 10) && node.fields.every((field) => within(field.text, 2000)))),
  context: (node) => within(node.elements, 10),
  actions: (node) => within(node.elements, 25),
  button: (node) => plain(node.text, 75) && within(node.action_id, 255) && within(node.value, 2000),
  input: (node) => plain(node.label, 2000) && node.element,
  plain_text_input: (node) => (node.max_length ?? 0) <= 3000,
  plain_text: (node) => within(node.text, 3000),
  mrkdwn: (node) => within(node.text, 3000),
  rich_text: (node) => within(node.elements, Infinity),
  rich_text_section: (node) => within(node.elements, Infinity),
  rich_text_preformatted: (node) => within(node.elements, Infinity),
  text: (node) => within(node.text, Infinity),
  link: (node) => within(node.url, 3000),
};

/** Slack's error for these blocks, if they break a limit. */
export function blocksError(blocks): string | undefined {
  if (!Array.isArray(blocks) || blocks.length > 50) return 'invalid_blocks';
  if (nodes(blocks).some((node) => node.type && !RULES[node.type]?.(node))) return 'invalid_blocks';
  return visibleText(blocks).length > 13_000 ? 'msg_blocks_too_long' : undefined;
}

export function isValidModal(view): boolean {
  const { type, title, submit, private_metadata: kept = '', blocks } = view ?? {};
  return type === 'modal' && plain(title, 24) && plain(submit, 24) && kept.length <= 3000 && !blocksError(blocks);
}
