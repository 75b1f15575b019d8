/** The rows in `results` stay where they are until they are pruned, and no table is rewritten. */
export default `
CREATE TABLE forms (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  contract_id text NOT NULL,
  hash        text NOT NULL,
  checks      text[] NOT NULL,
  statuses    text[] NOT NULL,
  dictionary  text NOT NULL,
  UNIQUE (contract_id, hash)
);

ALTER TABLE runs ADD form bigint, ADD packed bytea;
CREATE INDEX ON runs (form, id) WHERE form IS NOT NULL;
-- By default a fifth of the largest table would be dead rows before its space was used again.
ALTER TABLE runs SET (autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE holds (
  run_id  bigint PRIMARY KEY,
  until   timestamptz NOT NULL,
  lengths float8[] NOT NULL
);
`;
