-- Snowflake's functions as its manual describes them. A VARIANT is JSON here, and an ARRAY within a query a list of JSON.

-- A cast keeps ten digits of a float, and takes the quotes off a VARIANT's string.
CREATE MACRO sf_text(x) AS CASE typeof(x)
  WHEN 'JSON' THEN json_extract_string(CAST(x AS VARCHAR), '$')
  WHEN 'DOUBLE' THEN replace(printf('%.10g', CAST(CAST(x AS VARCHAR) AS DOUBLE)), 'nan', 'NaN')
  ELSE CAST(x AS VARCHAR) END;
CREATE MACRO sf_to_varchar(x) AS sf_text(x);
CREATE MACRO sf_scientific(x, format) AS CASE WHEN NOT isfinite(x) THEN '####'
  ELSE regexp_replace(printf(format, x), 'E([+-])(\d\d)$', 'E\10\2') END;
CREATE MACRO sf_minimal(x) AS regexp_replace(printf('%.16E', x), '\.?0*E\+?(-?)0?(\d+)$', 'E\1\2');
CREATE MACRO sf_divisor(x) AS CASE WHEN x = 0 THEN error('Division by zero') ELSE x END;
-- RANDOM gives a 64-bit integer, and UNIFORM spreads it over a range.
CREATE MACRO sf_random() AS CAST((random() - 0.5) * 1.8e19 AS BIGINT);
CREATE MACRO sf_uniform(low, high, generator) AS low + (high - low) * (generator / 1.8e19 + 0.5);
CREATE MACRO sf_hex_encode(x) AS hex(x);

-- The ISO forms of AUTO. An offset without minutes needs seconds before it.
CREATE MACRO sf_auto_time(x) AS regexp_replace(nullif(regexp_extract(x,
  '^(\d{4}-\d\d?-\d\d?|(\d{4}-\d\d?-\d\d?[T ])?\d\d?:\d\d?(:\d\d?(\.\d+)?([+-]\d\d)?)?|\d{4}-\d\d?-\d\d?[T ]\d\d?:\d\d?(:\d\d?(\.\d+)?)?[+-]\d\d:\d\d)$'),
  ''), '([T ]\d+:\d+)([+-])', '\1:00\2');
CREATE MACRO sf_known_time(x) AS coalesce(sf_auto_time(x), error('Timestamp is not recognized: ' || x));
CREATE MACRO sf_epoch_microsecond(x) AS epoch_us(x);
CREATE MACRO sf_convert_timezone(source, target, x) AS timezone(target, timezone(source, x));

CREATE MACRO sf_regexp_like(x, pattern) AS regexp_full_match(x, pattern),
  (x, pattern, flags) AS regexp_full_match(x, pattern, flags);
CREATE MACRO sf_regexp_substr(x, pattern) AS regexp_extract_all(x, pattern)[1],
  (x, pattern, at_, nth, flags, part) AS regexp_extract_all(substr(x, at_), pattern, part)[nth];
CREATE MACRO sf_regexp_replace(x, pattern, replacement) AS regexp_replace(x, pattern, replacement, 'g');

CREATE MACRO sf_listagg(x, separator) AS coalesce(string_agg(x, separator), '');
CREATE MACRO sf_count_if(x) AS nullif(count(CASE WHEN x THEN 1 END), 0);

CREATE MACRO sf_parse_json(x) AS json(x);
CREATE MACRO sf_try_parse_json(x, flags) AS TRY_CAST(substr(x, 1) AS JSON);
CREATE MACRO sf_to_variant(x) AS to_json(x);
CREATE MACRO sf_to_json(x) AS CAST(x AS VARCHAR);
CREATE MACRO sf_strip_null_value(x) AS CAST(nullif(CAST(json(x) AS VARCHAR), 'null') AS JSON);
CREATE MACRO sf_typeof(x) AS CASE json_type(x)
  WHEN 'NULL' THEN 'NULL_VALUE' WHEN 'BIGINT' THEN 'INTEGER' WHEN 'UBIGINT' THEN 'INTEGER'
  WHEN 'DOUBLE' THEN CASE WHEN contains(lower(x), 'e') THEN 'DOUBLE' ELSE 'DECIMAL' END ELSE json_type(x) END;
CREATE MACRO sf_as_double(x) AS TRY_CAST(x AS DOUBLE);
CREATE MACRO sf_as_array(x) AS CASE WHEN json_type(x) = 'ARRAY' THEN json_extract(x, '$[*]') END;
CREATE MACRO sf_as_object(x) AS CASE WHEN json_type(x) = 'OBJECT' THEN x END;
CREATE MACRO sf_object_keys(x) AS list_transform(json_keys(x), lambda key_: to_json(key_));
CREATE MACRO sf_get(x, key_) AS json_extract(CASE WHEN (json_type(x) = 'OBJECT') = (typeof(key_) = 'VARCHAR') THEN x END,
  '/' || CAST(key_ AS VARCHAR).replace('~', '~0').replace('/', '~1'));
CREATE MACRO sf_array_size(x) AS len(x);
CREATE MACRO sf_array_distinct(x) AS list_distinct(x);
