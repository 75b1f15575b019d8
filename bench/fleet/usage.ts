import { readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    // A server's child may end at any moment, and is then counted with its parent.
    return '';
  }
}

/** The processor time of a process and its children, living or not. Linux only. */
export function cpuSeconds(pid: number): number {
  const ticks = read(pid, 'stat').replace(/.*\) /, '').split(' ').slice(11, 15).map(Number);
  const children = read(pid, `task/${pid}/children`).split(' ').filter(Boolean).map(Number);
  return [...ticks.map((count) => count / TICKS_PER_SECOND), ...children.map(cpuSeconds)].reduce((a, b) => a + b, 0);
}

export function peakMegabytes(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(read(pid, 'status'))?.[1]) / 1024;
}

export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;
}
