export default `
ALTER TABLE enforcement ADD COLUMN hidden jsonb;

CREATE TABLE told_access (
  contract_id text PRIMARY KEY,
  state       text NOT NULL
);
`;
