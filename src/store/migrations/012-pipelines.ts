export default `
ALTER TABLE pause ADD until timestamptz;

ALTER TABLE incidents ADD holding integer NOT NULL DEFAULT 0;
CREATE INDEX holding_incidents ON incidents (id) WHERE holding > 0;
CREATE INDEX held_contracts ON contracts (id) WHERE breaker->'upstream' IS NOT NULL;

CREATE TABLE leads (
  work   text PRIMARY KEY,
  worker text NOT NULL,
  until  timestamptz NOT NULL
);
`;
