{#
  A hook that keeps Tripline's blocks in place within a model's own transaction. It acts when that commits, so it does
  not matter that dbt may apply `grants:` after the hooks.

  Tripline makes the function with its ledger, so until then there is nothing to call. One that is not SECURITY
  DEFINER is somebody else's, and would run with dbt's privileges.
#}
{% macro guard() -%}
  {%- if target.type == 'postgres' -%}
    {%- set ledger = var('tripline_ledger', 'tripline') -%}
    {%- if ledger is not string or not modules.re.fullmatch('[a-z_][a-z0-9_]*', ledger) -%}
      {{ exceptions.raise_compiler_error('tripline_ledger must be a schema name in lower case, such as tripline.') }}
    {%- endif -%}
do $tripline$
declare
  may_call boolean := (
    select has_schema_privilege(n.oid, 'USAGE') and has_function_privilege(p.oid, 'EXECUTE')
    from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = p.pronamespace
    where n.nspname = '{{ ledger }}' and p.proname = 'guard' and p.pronargs = 0 and p.prosecdef);
begin
  if may_call then
    perform "{{ ledger }}".guard();
  elsif not may_call then
    raise warning 'This role may not call {{ ledger }}.guard(). Grant it USAGE on the schema and EXECUTE on the function.';
  end if;
end
$tripline$
  {%- endif -%}
{%- endmacro %}
