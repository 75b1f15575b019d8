export default `
CREATE TABLE seals (
  contract_id text NOT NULL,
  enforcer    text NOT NULL,
  revision    int NOT NULL,
  turn        int NOT NULL,
  tables      jsonb NOT NULL,
  doors       jsonb NOT NULL,
  told        text NOT NULL,
  intact_at   timestamptz NOT NULL,
  PRIMARY KEY (enforcer, contract_id)
);
`;
