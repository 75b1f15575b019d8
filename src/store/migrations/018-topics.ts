export default `
CREATE TABLE topic_progress (
  contract_id text PRIMARY KEY,
  checks      json NOT NULL
)
`;
