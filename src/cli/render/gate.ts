import type { GateView } from '../../loop/views.ts';
import { columns, paint, plain } from '../shared/output.ts';

const STYLES = { open: 'green', shut: 'red', unknown: 'yellow' } as const;

/** A reason may name only another contract, so several gates each get their own id too. */
export function renderGates(gates: GateView[]): string[] {
  return columns(
    gates.map(({ contract, gate, reason }) => [
      paint(STYLES[gate], gate),
      ...(gates.length > 1 ? [plain(contract)] : []),
      plain(reason),
    ]),
  );
}
