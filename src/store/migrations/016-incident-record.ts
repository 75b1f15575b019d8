export default `
CREATE TABLE spells (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  contract_id text NOT NULL,
  enforcer    text NOT NULL,
  kind        text NOT NULL,
  since       timestamptz NOT NULL,
  until       timestamptz,
  incident_id integer,
  holds       integer[] NOT NULL DEFAULT '{}',
  by_hand     boolean NOT NULL DEFAULT false,
  partial     boolean NOT NULL DEFAULT false,
  readers     text[] NOT NULL DEFAULT '{}',
  tables      text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ON spells (contract_id, until);
CREATE INDEX ON spells (until);
CREATE INDEX ON spells (incident_id) WHERE incident_id IS NOT NULL;
CREATE INDEX ON spells USING gin (holds);
CREATE INDEX ON spells USING gin (tables);

CREATE TABLE spells_began (at timestamptz NOT NULL);
INSERT INTO spells_began SELECT now() WHERE EXISTS (SELECT FROM contracts);
INSERT INTO spells (contract_id, enforcer, kind, since)
SELECT id, '', 'blind', now() FROM contracts WHERE breaker->'blind' IS NOT NULL;

ALTER TABLE incidents
  ADD recorded    boolean NOT NULL DEFAULT false,
  ADD past_faults jsonb NOT NULL DEFAULT '[]',
  ADD origin      json;
CREATE INDEX untraced_incidents ON incidents (id) WHERE recorded AND origin IS NULL;

ALTER TABLE audit ADD silence jsonb;
`;
