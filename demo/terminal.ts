import { styleText } from 'node:util';

type Style = Parameters<typeof styleText>[0];

const MARKS = { good: ['green', '✓'], bad: ['red', '✗'], plain: ['dim', '·'] } as const;
type Tone = keyof typeof MARKS;

const coloured = process.stdout.isTTY && process.stdout.hasColors();

export const paint = (style: Style, text: string): string => (coloured ? styleText(style, text) : text);

export const count = (value: number): string => value.toLocaleString('en-US');

export function heading(title: string): void {
  console.log(`\n${paint('bold', title)}`);
}

/** One thing that happened, with the time, and any details beneath it. */
export function say(tone: Tone, text: string, ...details: string[]): void {
  const [colour, mark] = MARKS[tone];
  console.log(`  ${paint('dim', new Date().toTimeString().slice(0, 8))} ${paint(colour, mark)} ${text}`);
  for (const detail of details) console.log(`             ${detail}`);
}

export function suggest(purpose: string, command: string): void {
  console.log(`  ${paint('dim', `# ${purpose}`)}\n  ${paint('cyan', command)}`);
}
