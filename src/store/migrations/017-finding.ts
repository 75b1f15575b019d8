export default `
ALTER TABLE problems ADD COLUMN domain text;

CREATE INDEX ON audit (action, id);
CREATE INDEX ON audit (actor, id);
CREATE INDEX ON audit (at);
`;
