import { stripVTControlCharacters } from 'node:util';
import { quantity } from '../../text/words.ts';
import { plain } from '../shared/output.ts';
import { marksOf, scaleOf, tick, type Chart, type Mark, type Story } from './backtest.ts';
import { countStatuses, tally } from './results.ts';

const PLOT = { left: 72, right: 948, top: 12, bottom: 212 };
const MOST_MARKS = 1500;
const MOST_LISTED = 500;

const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2230; --faint: #5b6577; --rule: #dde1e8;
  --band: #cfe0f7; --line: #1f5fbf; --good: #17753c; --warn: #a36100; --fail: #c92a2a }
@media (prefers-color-scheme: dark) { :root { --page: #11151c; --card: #1a202b; --ink: #e6eaf2; --faint: #9aa5b8;
  --rule: #303949; --band: #263d5e; --line: #7db1ff; --good: #58cf85; --warn: #f2b84b; --fail: #ff7b7b } }
body { max-width: 1000px; margin: 0 auto; padding: 24px 16px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 24px } h2 { margin: 0; font-size: 17px } p { margin: 4px 0 }
section { margin: 16px 0; padding: 16px 20px; background: var(--card); border: 1px solid var(--rule); border-radius: 8px }
table { width: 100%; margin-top: 8px; border-collapse: collapse }
th, td { padding: 6px 16px 6px 0; border-top: 1px solid var(--rule); text-align: left; vertical-align: top }
td:last-child { width: 55% } td:first-child { white-space: nowrap; font-variant-numeric: tabular-nums }
summary { cursor: pointer } .faint, th, summary { color: var(--faint); font-weight: 400 }
.good { color: var(--good) } .unsure, .warn { color: var(--warn) } .bad, .fail { color: var(--fail) }
.pass { color: var(--line) } .learning, .skipped { color: var(--faint) } .swatch { color: var(--band) }
figure { margin: 8px 0; overflow-x: auto } svg { display: block; width: 100%; min-width: 640px }
svg text { fill: var(--faint); font-size: 12px } svg line { stroke: var(--rule) } svg g { fill: currentColor }
.band { fill: var(--band) } .series { fill: none; stroke: var(--line); stroke-width: 1.2; stroke-linejoin: round }
@media (width < 640px) { section { padding: 12px 14px } tr:has(th) { display: none } table, tbody, tr, td { display: block }
  tr { padding: 6px 0; border-top: 1px solid var(--rule) } td, td:last-child { width: auto; padding: 0; border: 0 } td:nth-child(2) { font-weight: 600 } }`;

function escape(text: string): string {
  return plain(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** One file with no script, that loads nothing. */
export function renderBacktestPage({
  title,
  period,
  headline,
  tone,
  trips,
  today,
  charts,
  notReplayed,
}: Story): string {
  const listed = [
    ...trips.map(({ when, checks, message }) => [when, checks, message].map(escape)),
    ...today.map(({ id, status, message }) => [`today: ${status}`, id, message].map(escape)),
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Backtest of ${escape(title)}</title>
<style>${STYLE}</style>
</head>
<body>
<h1>Backtest of ${escape(title)}</h1>
<p class="faint">${escape(period)}. Each window is judged from those before it.</p>
<section><h2 class="${tone}">${escape(headline)}</h2>${table(['Window', 'Checks', 'What was found'], listed)}</section>
${charts.map(section).join('\n')}
${notReplayed === undefined ? '' : `<p class="faint">${escape(notReplayed)}</p>`}
</body>
</html>
`;
}

/** The cells are HTML. */
function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const line = (tag: string, cells: string[]): string =>
    `<tr>${cells.map((cell) => `<${tag}>${cell}</${tag}>`).join('')}</tr>`;
  return `<table>${[line('th', headings), ...rows.map((cells) => line('td', cells))].join('\n')}</table>`;
}

function section(chart: Chart): string {
  const { id, expected, results, note } = chart;
  const counts = stripVTControlCharacters(tally(countStatuses(results)));
  const heading = `<h2>${escape(id)}</h2><p class="faint">Expects ${escape(expected)}</p>`;
  if (note !== undefined) return `<section>${heading}<p>${counts}: ${escape(note)}</p></section>`;

  const odd = results.flatMap((result, place) => (['fail', 'warn'].includes(result.status) ? { result, place } : []));
  const rows = odd.slice(0, MOST_LISTED).map(({ result: { status, message }, place }) => {
    return [chart.when(place), `<span class="${status}">${status}</span>`, escape(message)];
  });
  const shown = odd.length > rows.length ? `, of which the first ${MOST_LISTED} are listed` : '';
  const details = `<details><summary>${quantity(odd.length, 'window')} failed or warned${shown}</summary>
${table(['Window', 'Status', 'What was found'], rows)}</details>`;
  const measure =
    { volume: 'rows', deadline: 'rows by the deadline', freshness: 'greatest age in hours', distribution: 'KS D' }[
      results[0]?.kind ?? ''
    ] ?? 'share of rows that moved';
  const ofWhom = results.some(({ segment }) => segment !== undefined) ? ', in the worst segment' : '';
  const key = `<span class="pass">●</span>&nbsp;${measure}${ofWhom} &ensp; <span class="swatch">■</span>&nbsp;expected &ensp;
<span class="warn">◆</span>&nbsp;warned &ensp; <span class="fail">●</span>&nbsp;failed &ensp; <span class="skipped">●</span>&nbsp;not judged`;
  return `<section>${heading}<p>${quantity(results.length, 'window')}: ${counts}</p>
<figure>${draw(chart, counts)}<figcaption class="faint">${key}</figcaption></figure>${odd.length > 0 ? details : ''}</section>`;
}

function draw(chart: Chart, counts: string): string {
  const marks = marksOf(chart, MOST_MARKS);
  const { high } = scaleOf(marks);
  const { left, right, top, bottom } = PLOT;
  const round = (number: number): number => Math.round(number * 10) / 10;
  const x = (at: number): number => round(left + (at * (right - left)) / marks.length);
  const y = (value: number): number => round(bottom - (value / high) * (bottom - top));

  const grid = [0, 1, 2, 3, 4].map((quarter) => {
    const [label, level] = [tick((high * quarter) / 4), y((high * quarter) / 4)];
    return `<line x1="${left}" x2="${right}" y1="${level}" y2="${level}"/><text x="${left - 8}" y="${level + 4}" text-anchor="end">${label}</text>`;
  });
  const dates = [...new Set([0, 1, 2, 3, 4].map((quarter) => Math.round(((marks.length - 1) * quarter) / 4)))].map(
    (at) => {
      const anchor = at === 0 ? 'start' : at === marks.length - 1 ? 'end' : 'middle';
      return `<text x="${x(at + 0.5)}" y="${bottom + 22}" text-anchor="${anchor}">${chart.when(marks[at]?.place ?? 0)}</text>`;
    },
  );
  const band = marks.map(({ result: { band } }, at) =>
    band ? `M${x(at)} ${y(band.low)}H${x(at + 1)}V${y(band.high)}H${x(at)}Z` : '',
  );
  const line = marks.map(({ result: { value } }, at) =>
    value === null ? '' : `${(marks[at - 1]?.result.value ?? null) === null ? 'M' : 'L'}${x(at + 0.5)} ${y(value)}`,
  );
  const dot = ({ result: { status, value, message }, place }: Mark, at: number): string => {
    const odd = status === 'fail' || status === 'warn';
    if (!odd && (value === null || marks.length > 250)) return '';
    const [cx, cy] = [x(at + 0.5), y(value ?? high)];
    const shape =
      status === 'warn'
        ? `<path d="M${cx} ${cy}m0 -5l5 5l-5 5l-5 -5Z"/>`
        : `<circle cx="${cx}" cy="${cy}" r="${odd ? 4.5 : 2}"/>`;
    return `<g class="${status}"><title>${chart.when(place)}: ${escape(message)}</title>${shape}</g>`;
  };
  return `<svg viewBox="0 0 960 240" role="img" aria-label="${escape(chart.id)}: ${counts}">
<path class="band" d="${band.join('')}"/>${grid.join('')}${dates.join('')}
<path class="series" d="${line.join('')}"/>${marks.map(dot).join('')}</svg>`;
}
