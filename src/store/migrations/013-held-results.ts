export default `
-- An error's kind had the name that the slice to blame has now.
UPDATE results SET detail = (detail::jsonb - 'cause' || jsonb_build_object('reason', detail->'cause'))::json
WHERE status = 'error' AND detail->'cause' IS NOT NULL;
`;
