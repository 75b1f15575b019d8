import { DAY } from '../../src/time/duration.ts';

/** A Monday. */
export const START = Date.UTC(2025, 10, 3);
export const day = (number, hours = 0) => new Date(START + number * DAY + hours * 3_600_000);
export const dayOf = ({ window }) => (Date.parse(window.start) - START) / DAY;
export const isDrift = ({ kind }) => ['volume', 'distribution', 'categories'].includes(kind);

/** A query for `rows` rows on each day from `first` to `last`, which both engines run. */
export function events(
  first,
  last,
  { rows = 240, amount = 'i % 40', source = "CASE WHEN i % 3 = 0 THEN 'app' ELSE 'web' END" } = {},
) {
  return `SELECT TIMESTAMPTZ '2025-11-03 00:00:00+00' + (d * 1440 + i * 7 % 1440) * INTERVAL '1 minute' AS seen,
      ${amount} AS amount, ${source} AS source
    FROM generate_series(${first}, ${last}) AS days(d), generate_series(1, ${rows}) AS numbers(i)`;
}

const rule = (...implementations) =>
  `[${implementations.filter(Boolean).map((each) => `{type: custom, engine: tripline, implementation: {${each}}}`)}]`;

/** A contract for `events`, with a rule on the table or on a column. */
export function eventsContract({
  table,
  amount,
  source,
  seen = 'logicalType: timestamp',
  hidden = '',
  where,
  settings,
  retention,
}) {
  const classification = (name) => (hidden.includes(name) ? 'restricted' : 'public');
  return `
    customProperties: [{property: tripline, value: {${settings ?? ''}}}]
    schema:
      - name: events
        quality: ${rule(table, retention && `check: retention, timeColumn: seen, atMost: ${retention}`)}
        customProperties: [{property: tripline, value: {${where ? `where: "${where}"` : ''}}}]
        properties:
          - {name: seen, ${seen}}
          - {name: amount, logicalType: number, classification: ${classification('amount')}, quality: ${rule(amount)}}
          - {name: source, logicalType: string, classification: ${classification('source')}, quality: ${rule(source)}}`;
}

/** Plays the daemon's part: it keeps windows as JSON, and asks about each failed one until it is cleared. */
export function daemonOn(tables, contract) {
  const daemon = {
    contract,
    kept: new Map(),
    failing: new Set(),
    accept: (start, as) => (daemon.kept.get(Number(start)).accepted = as),
    async run(now, options = {}) {
      const queries = [];
      const spy = (session) => ({
        describe: (table) => session.describe(table),
        query: (text) => (queries.push(text), session.query(text)),
        queryUntrusted: (text, schema) => (queries.push(text), session.queryUntrusted(text, schema)),
        close: () => session.close(),
      });
      const wrap = (warehouse) => ({ dialect: warehouse.dialect, open: async () => spy(await warehouse.open()) });
      const memory = {
        load: async (_, series, from) =>
          structuredClone([...daemon.kept.values()])
            .filter((each) => each.series === series && each.start >= from)
            .sort((a, b) => a.start - b.start),
        failing: () => [...daemon.failing],
      };
      const only = { has: (id) => /volume|distribution|categories/.test(id) };
      const { results, windows, lasting } = await tables.run(eventsContract(daemon.contract), {
        now,
        memory,
        wrap,
        only,
        ...options,
      });
      for (const window of windows) {
        const { accepted } = daemon.kept.get(window.start) ?? {};
        daemon.kept.set(window.start, {
          ...JSON.parse(JSON.stringify(window)),
          accepted: window.lapsed ? undefined : accepted,
        });
      }
      for (const { status, window, message } of results) {
        if (status === 'error') throw new Error(message);
        if (status === 'fail') daemon.failing.add(Date.parse(window.start));
        if (status === 'pass' || status === 'warn') daemon.failing.delete(Date.parse(window.start));
      }
      const days = Object.fromEntries(results.map((result) => [dayOf(result), result.status]));
      const [{ until = Infinity } = {}] = lasting.values();
      return { results, windows, until, queries, days, statuses: results.map(({ status }) => status) };
    },
  };
  return daemon;
}
