export default `
ALTER TABLE enforcement ADD COLUMN hidden jsonb;
`;
