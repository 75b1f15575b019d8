/** Documents that can hold users' values are `json`, because `jsonb` refuses the character U+0000. */
export default `
CREATE TABLE contracts (
  id          text PRIMARY KEY,
  file        text,
  digest      text,
  profile     json NOT NULL,
  tables      jsonb NOT NULL,
  breaker     json NOT NULL,
  want        text NOT NULL,
  revision    integer NOT NULL DEFAULT 0,
  incident_id integer,
  checked_at  timestamptz,
  recheck_at  timestamptz,
  wake_at     timestamptz
);
CREATE INDEX ON contracts (recheck_at) WHERE recheck_at IS NOT NULL;
CREATE INDEX ON contracts (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX ON contracts (want) WHERE want <> 'open';

CREATE TABLE versions (
  contract_id text NOT NULL,
  digest      text NOT NULL,
  version     text NOT NULL,
  source      text NOT NULL,
  loaded_at   timestamptz NOT NULL,
  PRIMARY KEY (contract_id, digest)
);

CREATE TABLE problems (
  file        text PRIMARY KEY,
  contract_id text,
  message     text NOT NULL
);

CREATE TABLE schedules (
  contract_id text NOT NULL,
  cron        text NOT NULL,
  timezone    text NOT NULL,
  next_at     timestamptz NOT NULL,
  PRIMARY KEY (contract_id, cron)
);
CREATE INDEX ON schedules (next_at);

CREATE SEQUENCE run_ids;
CREATE TABLE runs (
  id          bigint PRIMARY KEY,
  contract_id text NOT NULL,
  digest      text NOT NULL,
  version     text NOT NULL,
  trigger     text NOT NULL,
  occasion    text NOT NULL,
  started_at  timestamptz NOT NULL,
  finished_at timestamptz NOT NULL,
  UNIQUE (contract_id, occasion)
);
CREATE INDEX ON runs (started_at);

CREATE TABLE results (
  contract_id text NOT NULL,
  run_id      bigint NOT NULL,
  position    integer NOT NULL,
  check_id    text NOT NULL,
  at          timestamptz NOT NULL,
  status      text NOT NULL,
  value       double precision,
  detail      json NOT NULL,
  PRIMARY KEY (contract_id, run_id, position)
);
CREATE INDEX ON results (contract_id, check_id, run_id);

CREATE TABLE incidents (
  id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  key         uuid NOT NULL DEFAULT gen_random_uuid(),
  contract_id text NOT NULL,
  opened_at   timestamptz NOT NULL,
  resolved_at timestamptz,
  resolution  text,
  failures    json NOT NULL
);
CREATE INDEX ON incidents (contract_id, id);
CREATE UNIQUE INDEX one_open_incident ON incidents (contract_id) WHERE resolved_at IS NULL;

CREATE TABLE audit (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at          timestamptz NOT NULL,
  contract_id text,
  incident_id integer,
  actor       text NOT NULL,
  action      text NOT NULL,
  reason      text,
  message     text NOT NULL
);
CREATE INDEX ON audit (contract_id, id);
CREATE INDEX ON audit (incident_id, id) WHERE incident_id IS NOT NULL;
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION refuse_change();
ALTER TABLE audit ENABLE ALWAYS TRIGGER append_only;

CREATE TABLE enforcement (
  contract_id text NOT NULL,
  enforcer    text NOT NULL,
  stage       text,
  block       jsonb,
  access      text NOT NULL,
  status      text NOT NULL,
  detail      text NOT NULL,
  readers     jsonb NOT NULL DEFAULT '[]',
  checked_at  timestamptz,
  PRIMARY KEY (contract_id, enforcer)
);

CREATE TABLE pause (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  actor     text NOT NULL,
  reason    text NOT NULL,
  since     timestamptz NOT NULL
);

CREATE TABLE workers (
  id      text PRIMARY KEY,
  seen_at timestamptz NOT NULL
);
`;
