import type { JSX } from 'preact';
import type { ResultView } from '../../../loop/views.ts';
import { Fact, Titled } from '../base/atoms.tsx';
import { dayAndTime, formatNumber, fullTime, inPageZone } from '../base/format.ts';
import { Table } from '../base/page.tsx';
import { Copy } from './copy.tsx';

const CLAUSES = { schema: 'Schema', semantics: 'Semantics', sla: 'SLA' };

function describeCoverage({ scope, column = '', start, end }: NonNullable<ResultView['coverage']>): string {
  if (scope !== 'range')
    return {
      table: 'The whole table',
      batch: 'The batch',
      offsets: 'Some offsets of the topic',
      period: 'The period that the rule names',
      schema: 'The schema',
    }[scope];
  const bounds = [start && `from ${fullTime(start)}`, end && `before ${fullTime(end)}`].filter(Boolean);
  return `Rows with ${column} ${bounds.join(' and ')}${start ? '' : ', or none'}`;
}

/** What a check expected, what it found, and the rows that show it. */
export function Evidence({ result }: { result: ResultView }): JSX.Element {
  const { expected, clause, severity, window, coverage, segment, p, at, samples = [], sql, cause } = result;
  return (
    <>
      <dl class="facts">
        <Fact name="Expected">{inPageZone(expected)}</Fact>
        <Fact name="Clause">
          {CLAUSES[clause]}, severity {severity}
        </Fact>
        {window && (
          <Fact name="Window">
            {dayAndTime(window.start)} to {dayAndTime(window.end)}
          </Fact>
        )}
        {coverage && !window && <Fact name="Covers">{describeCoverage(coverage)}</Fact>}
        {segment !== undefined && <Fact name="Worst segment">{segment}</Fact>}
        {p !== undefined && <Fact name="p-value">{p < 0.001 ? 'below 0.001' : formatNumber(p)}</Fact>}
        <Fact name="Measured">{fullTime(at)}</Fact>
      </dl>
      {samples.length > 0 && <Samples {...result} />}
      {sql !== undefined && <Sql title="Find the rows" action="Copy SQL" sql={sql} />}
      {cause && <Sql title="The slice to blame" action="Copy condition" sql={cause.where} />}
    </>
  );
}

function Samples({ samples: rows = [], column }: ResultView): JSX.Element {
  const names = Object.keys(rows[0] ?? {});
  return (
    <Titled title="Sample rows">
      <div class="samples" tabIndex={0} role="group" aria-label="Sample rows">
        <Table names={names}>
          {rows.map((row, index) => (
            <tr key={index}>
              {names.map((name) => (
                <td key={name} class={name === column ? 'culprit' : undefined}>
                  <Cell value={row[name] ?? null} />
                </td>
              ))}
            </tr>
          ))}
        </Table>
      </div>
    </Titled>
  );
}

/** Stray spaces and empty text are often the fault itself, so they must be seen. */
function Cell({ value }: { value: string | null }): JSX.Element {
  if (value === null) return <i>NULL</i>;
  return <>{value !== '' && value === value.trim() ? value : JSON.stringify(value)}</>;
}

function Sql({ title, action, sql }: Record<'title' | 'action' | 'sql', string>): JSX.Element {
  return (
    <div>
      <div class="spread">
        <h3>{title}</h3>
        <Copy what="SQL" label={action} text={() => sql} />
      </div>
      <pre>{sql}</pre>
    </div>
  );
}
