import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import picomatch from 'picomatch';
import { expect, it } from 'vitest';
import { createProgram } from '../src/cli/program.ts';

const ROOT = join(import.meta.dirname, '..');
const under = (folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`);
const DOCS = under('docs').filter((path) => path.endsWith('.md'));
const FENCE = /^ *```.*\n([^]*?)^ *```/gm;
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const prose = (page) => read(page).replace(FENCE, '');
const { commands, options: generalOptions } = createProgram(() => undefined);

/** Each line of a code block, and each span of code. The changelog is left out, since it may name what is gone. */
const CODE = ['README.md', ...DOCS].flatMap((page) =>
  [
    ...[...read(page).matchAll(FENCE)].flatMap(([, block]) => block.replaceAll('\\\n', '').split('\n')),
    ...[...prose(page).matchAll(/`([^`]+)`/g)].map(([, span]) => span.replaceAll('\n', ' ').replaceAll('\\|', '/')),
  ].map((code) => ({ page, code })),
);
const named = (pattern) =>
  CODE.flatMap(({ page, code }) => [...code.matchAll(pattern)].map(([, name, rest = '']) => ({ page, name, rest })));

/** As GitHub makes them. */
function anchorsOf(page) {
  const seen = new Map();
  return [...prose(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) => {
    const slug = heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    const before = seen.get(slug) ?? 0;
    seen.set(slug, before + 1);
    return before > 0 ? `${slug}-${before}` : slug;
  });
}

const LINKS = ['README.md', 'CHANGELOG.md', ...DOCS].flatMap((page) =>
  [...prose(page).matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  })),
);

it('every relative link leads to a file, and to a heading in it', () => {
  const resolves = ({ target, anchor }) =>
    existsSync(join(ROOT, target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
  expect(LINKS.length).toBeGreaterThan(100);
  expect(LINKS.filter((link) => !resolves(link))).toEqual([]);
});

it('every page is linked from another', () => {
  expect(DOCS.filter((doc) => !LINKS.some(({ page, target }) => target === doc && page !== doc))).toEqual([]);
});

it('commands.md has a row for every command and no other, and names each of its options', () => {
  const tables = prose('docs/commands.md').match(/^\| (command|option) \|.*\n(\|.*\n)+/gm);
  const rows = [...tables.join('').matchAll(/^\| `([a-z][a-z-]*|-[\w-]+)[ `].*/gm)];
  const shared = rows.flatMap(([row, name]) => (name.startsWith('-') ? row.split(' | ')[0] : []));
  const listed = rows.flatMap(([, name]) => (name.startsWith('-') ? [] : name));
  expect(new Set(listed)).toEqual(new Set(commands.map((command) => command.name())));

  const unnamed = commands.flatMap((command) => {
    const own = rows.flatMap(([row, name]) => (name === command.name() ? row : []));
    const given = [...own, ...shared].join(' ').match(/--[a-z-]+/g);
    return command.options.flatMap(({ long }) => (given.includes(long) ? [] : `${command.name()} ${long}`));
  });
  expect(unnamed).toEqual([]);
});

it('every command that a page names exists, and has the options that the page gives it', () => {
  // Only where a command can start: `kubectl -n tripline create` names a namespace.
  const whole = named(/(?:^|[;&|("'`]|[$:]\s|\s--\s|npx|=\S+\s)\s*tripline ([a-z][a-z-]*)([^;&|#`]*)/g);
  const short = named(new RegExp(`^(${commands.map((command) => command.name()).join('|')})( .*)`, 'g'));
  const unknown = [...whole, ...short].flatMap(({ page, name, rest }) => {
    const command = commands.find((each) => each.name() === name);
    if (!command) return `${page}: ${name}`;
    const known = ['--help', ...command.options.map(({ long }) => long)];
    return (rest.match(/--[a-z][a-z-]*/g) ?? []).flatMap((long) =>
      known.includes(long) ? [] : `${page}: ${name} ${long}`,
    );
  });
  expect(whole.length).toBeGreaterThan(50);
  expect(unknown).toEqual([]);
});

it('every option that a page names by itself belongs to a command', () => {
  const OF_OTHER_PROGRAMS = ['--authentication', '--global', '--no-hooks', '--max-old-space-size'];
  const own = [...generalOptions, ...commands.flatMap(({ options }) => options)].map(({ long }) => long);
  const options = named(/^(--[a-z][a-z-]*)/g);
  expect(options.length).toBeGreaterThan(20);
  expect(options.filter(({ name }) => ![...own, '--help', ...OF_OTHER_PROGRAMS].includes(name))).toEqual([]);
});

it('every script that a page names exists', () => {
  const { scripts } = JSON.parse(read('package.json'));
  const runs = named(/\bnpm run (?:-s )?([\w:-]+)/g);
  expect(runs.length).toBeGreaterThan(3);
  expect(runs.filter(({ name }) => !(name in scripts))).toEqual([]);
});

it('every path in the repository that a page names exists', () => {
  // Not `contracts`, which is also the name of the reader's own folder.
  const FOLDERS = '.ci bench bin dashboards demo dist docs examples helm policies scripts src test'.split(' ');
  const files = FOLDERS.flatMap(under);
  const fromRoot = named(new RegExp(`(?<![\\w/.-])((?:${FOLDERS.join('|')})/[\\w./*-]*[\\w*])`, 'g'));
  // A source file may be named by the end of its path, as in `store/queue.ts`.
  const byEnding = named(/^([\w./-]+\.tsx?)$/g);
  // NAME stands for a folder that the reader is to add.
  const matcher = (name) => picomatch(`**/${name.replace(/\bNAME\b/, '*')}`, { dot: true });
  const anyFile = (matches) => files.some((file) => matches(file));
  const exists = ({ name }) => existsSync(join(ROOT, name)) || anyFile(matcher(name));
  expect(fromRoot.length).toBeGreaterThan(15);
  expect([...fromRoot, ...byEnding].filter((path) => !exists(path))).toEqual([]);
});
