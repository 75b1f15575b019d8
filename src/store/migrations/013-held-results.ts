/** The rows in `results` stay where they are until they are pruned, and no table is rewritten. */
export default `
CREATE TABLE forms (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  contract_id text NOT NULL,
  hash        text NOT NULL,
  digest      text NOT NULL,
  checks      text[] NOT NULL,
  statuses    text[] NOT NULL,
  dictionary  text NOT NULL,
  UNIQUE (contract_id, hash)
);

ALTER TABLE runs ADD form bigint, ADD packed bytea, ALTER digest DROP NOT NULL;
CREATE INDEX ON runs (form, id) WHERE form IS NOT NULL;
-- A packed run is found through its contract's forms.
DROP INDEX runs_contract_id_id_idx;
CREATE INDEX ON runs (contract_id, id) WHERE form IS NULL;
-- By default a fifth of the largest table would be dead rows before its space was used again.
ALTER TABLE runs SET (autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE spans (
  run_id  bigint PRIMARY KEY,
  until   timestamptz NOT NULL,
  lengths float8[] NOT NULL
);

-- An error's \`reason\` was called \`cause\`. An error has no samples, and only those can have another key of that name.
-- The text is searched, since PostgreSQL cannot look into JSON that holds a zero character or half of a pair.
UPDATE publishes SET results = (
  SELECT json_agg(CASE WHEN strpos(result::text, '"samples":') = 0
    THEN replace(result::text, '"cause":"', '"reason":"')::json ELSE result END ORDER BY place)
  FROM json_array_elements(results) WITH ORDINALITY AS each (result, place))
WHERE strpos(results::text, '"cause":"') > 0;
`;
