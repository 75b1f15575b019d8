import type { GateView } from '../../loop/views.ts';
import { paint, plain } from '../shared/output.ts';

const STYLES = { open: 'green', shut: 'red', unknown: 'yellow' } as const;

export function renderGate({ gate, reason }: GateView): string[] {
  return [`${paint(STYLES[gate], gate)}  ${plain(reason)}`];
}
