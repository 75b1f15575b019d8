/** Documents that can hold users' values are `json`, because `jsonb` refuses the character U+0000. */
export default `
CREATE TABLE contracts (
  id          text PRIMARY KEY,
  file        text,
  digest      text,
  profile     json NOT NULL,
  tables      jsonb NOT NULL,
  breaker     json NOT NULL,
  signals     json NOT NULL,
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
CREATE INDEX troubled_contracts ON contracts (id)
  WHERE breaker->'blind' IS NOT NULL OR signals->>'warned' <> '[]' OR want = 'manual';

CREATE TABLE versions (
  contract_id text NOT NULL,
  digest      text NOT NULL,
  version     text NOT NULL,
  source      text NOT NULL,
  loaded_at   timestamptz NOT NULL,
  PRIMARY KEY (contract_id, digest)
);

CREATE TABLE editions (
  id          text PRIMARY KEY,
  appeared_at timestamptz NOT NULL,
  loaded      boolean NOT NULL
);

CREATE TABLE viewers (
  id      text PRIMARY KEY,
  edition text NOT NULL,
  seen_at timestamptz NOT NULL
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
CREATE INDEX ON results (contract_id, status, run_id) WHERE status IN ('warn', 'fail', 'error');

CREATE TABLE daily (
  contract_id  text NOT NULL,
  check_id     text NOT NULL,
  day          date NOT NULL,
  clause       text NOT NULL,
  met          integer NOT NULL,
  missed       integer NOT NULL,
  errored      integer NOT NULL,
  rows         double precision NOT NULL,
  failing_rows double precision NOT NULL,
  PRIMARY KEY (contract_id, day, check_id)
);

CREATE TABLE windows (
  contract_id text NOT NULL,
  check_id    text NOT NULL,
  series      text NOT NULL,
  starts_at   timestamptz NOT NULL,
  ends_at     timestamptz NOT NULL,
  data        json NOT NULL,
  point       json NOT NULL,
  accepted    text,
  PRIMARY KEY (contract_id, check_id, starts_at)
);

CREATE TABLE incidents (
  id              integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  contract_id     text NOT NULL,
  last_good_at    timestamptz,
  opened_at       timestamptz NOT NULL,
  acknowledged_at timestamptz,
  acknowledged_by text,
  resolved_at     timestamptz,
  resolution      text,
  failures        json NOT NULL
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
  failing_since timestamptz,
  PRIMARY KEY (contract_id, enforcer)
);

CREATE TABLE enforcers (
  name       text PRIMARY KEY,
  fault      text NOT NULL,
  since      timestamptz NOT NULL,
  checked_at timestamptz NOT NULL
);

CREATE TABLE pause (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  actor     text NOT NULL,
  reason    text NOT NULL,
  since     timestamptz NOT NULL
);

CREATE TABLE alerts (
  key         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  topic       text NOT NULL,
  kind        text NOT NULL,
  severity    text NOT NULL,
  title       text NOT NULL,
  notes       json NOT NULL,
  contracts   json NOT NULL,
  incident_id integer UNIQUE,
  opened_at   timestamptz NOT NULL,
  absent_at   timestamptz,
  resolved_at timestamptz
);
CREATE UNIQUE INDEX one_open_alert ON alerts (topic) WHERE resolved_at IS NULL;

CREATE TABLE threads (
  alert_key uuid NOT NULL REFERENCES alerts ON DELETE CASCADE,
  notifier  text NOT NULL,
  memory    json,
  PRIMARY KEY (alert_key, notifier)
);

CREATE TABLE deliveries (
  id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  alert_key uuid NOT NULL REFERENCES alerts ON DELETE CASCADE,
  notifier  text NOT NULL,
  event     json NOT NULL,
  queued_at timestamptz NOT NULL
);
CREATE INDEX ON deliveries (notifier, id);

CREATE TABLE notifiers (
  name     text PRIMARY KEY,
  failures integer NOT NULL,
  fault    text NOT NULL,
  since    timestamptz NOT NULL,
  retry_at timestamptz NOT NULL
);

CREATE TABLE silences (
  id       integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  contract text,
  owner    text,
  tag      text,
  actor    text NOT NULL,
  reason   text NOT NULL,
  until    timestamptz NOT NULL
);

CREATE TABLE workers (
  id      text PRIMARY KEY,
  seen_at timestamptz NOT NULL
);
`;
