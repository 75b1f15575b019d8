export default `
CREATE TABLE leads (
  work   text PRIMARY KEY,
  worker text NOT NULL,
  until  timestamptz NOT NULL
);
`;
