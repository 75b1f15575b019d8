import type { CheckResult } from '../../checks/result.ts';

/** XML 1.0 has no way to write most control characters, so they are replaced. */
function escape(text: string): string {
  return text
    .replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, '\ufffd')
    .replace(/[&<>"\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}

const ELEMENTS = {
  fail: 'failure',
  error: 'error',
  skipped: 'skipped',
  learning: 'skipped',
  warn: 'system-out',
  pass: undefined,
};

export function renderJunit(contract: string, results: CheckResult[]): string[] {
  const count = (element: string): number => results.filter(({ status }) => ELEMENTS[status] === element).length;
  const totals = `tests="${results.length}" failures="${count('failure')}" errors="${count('error')}" skipped="${count('skipped')}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="tripline" ${totals}>`,
    `  <testsuite name="${escape(contract)}" ${totals}>`,
    ...results.map((result) => `    ${testCase(contract, result)}`),
    '  </testsuite>',
    '</testsuites>',
  ];
}

function testCase(contract: string, { id, clause, status, expected, message, sql }: CheckResult): string {
  const start = `<testcase classname="${escape(`${contract}.${clause}`)}" name="${escape(id)}"`;
  const element = ELEMENTS[status];
  if (!element) return `${start}/>`;
  const body = escape([`expected: ${expected}`, `actual: ${message}`, sql].filter(Boolean).join('\n'));
  const attribute = status === 'warn' ? '' : ` message="${escape(message)}"`;
  return `${start}><${element}${attribute}>${body}</${element}></testcase>`;
}
