export default `
CREATE TABLE filters (
  warehouse text NOT NULL,
  topic     text NOT NULL,
  state     json NOT NULL,
  PRIMARY KEY (warehouse, topic)
);
`;
