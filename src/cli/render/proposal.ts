import type { Proposal } from '../../authoring/proposal.ts';
import { escapeMarkdown } from '../../text/markdown.ts';
import { plain } from '../shared/output.ts';

export function renderProposal({ contract, departures, subject }: Proposal, markdown: boolean): string[] {
  const show = markdown ? escapeMarkdown : plain;
  const section = (heading: string, items: string[]): string[] => [
    show(heading),
    ...items.map((item) => `${markdown ? '-' : ' '} ${show(item)}`),
  ];
  const keeps = departures.length > 0 ? 'departs from' : 'keeps';
  const found = departures.map(({ message }) => `${message}.`);
  const rule = !subject
    ? "Its subject's compatibility rule was not tested. Give --registry for that."
    : subject.version === undefined
      ? `The registry has no subject ${subject.name} yet, so there is no earlier version to be compatible with.`
      : `It ${subject.objections.length > 0 ? 'breaks' : 'keeps'} the compatibility rule of ${subject.name}, which is at version ${subject.version}.`;
  return [
    ...section(`The schema ${keeps} the contract ${contract}.`, found),
    '',
    ...section(rule, subject?.objections ?? []),
  ];
}
