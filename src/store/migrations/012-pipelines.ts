export default `
ALTER TABLE pause ADD until timestamptz;

ALTER TABLE incidents ADD holding integer NOT NULL DEFAULT 0, ADD fault json;
CREATE INDEX holding_incidents ON incidents (id) WHERE holding > 0;
CREATE INDEX held_contracts ON contracts (id) WHERE breaker->'upstream' IS NOT NULL;

CREATE INDEX contracts_by_table ON contracts USING gin ((lower(tables::text)::jsonb) jsonb_path_ops);

CREATE TABLE watches (
  contract_id text PRIMARY KEY,
  warehouse   text NOT NULL,
  on_change   boolean NOT NULL,
  reads       json NOT NULL,
  basis       text NOT NULL,
  readings    json NOT NULL,
  read_stamp  text,
  rested_at   timestamptz NOT NULL,
  seen        json NOT NULL,
  touched_at  timestamptz NOT NULL
);
CREATE INDEX ON watches (warehouse, touched_at);

CREATE TABLE looks (
  warehouse text PRIMARY KEY,
  settled   json NOT NULL
);

CREATE TABLE leads (
  work   text PRIMARY KEY,
  worker text NOT NULL,
  until  timestamptz NOT NULL
);
`;
