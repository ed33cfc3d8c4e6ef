-- One JSON object for each of the tables $1. Nothing here locks a table.
WITH RECURSIVE domains AS (
  SELECT oid, typbasetype AS base, typtypmod AS modifier, typnotnull AS required,
    typdefault IS NOT NULL AS defaulted
  FROM pg_type WHERE typtype = 'd'
  UNION ALL
  SELECT d.oid, t.typbasetype, greatest(d.modifier, t.typtypmod), d.required OR t.typnotnull,
    d.defaulted
  FROM domains d JOIN pg_type t ON t.oid = d.base AND t.typtype = 'd'
), bases AS MATERIALIZED (
  SELECT d.* FROM domains d JOIN pg_type t ON t.oid = d.base AND t.typtype <> 'd'
), parts AS (
  SELECT root, root AS part FROM unnest($1) root
  UNION ALL
  -- Timescale's chunks are partitions in all but name.
  SELECT p.root, c.oid FROM parts p
  JOIN pg_inherits i ON i.inhparent = p.part
  JOIN pg_class c ON c.oid = i.inhrelid
  JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relispartition OR n.nspname = '_timescaledb_internal'
), storage AS (
  SELECT p.root, count(*) > 1 AS partitioned,
    bool_and(c.relkind = 'p' OR m.amname IS NOT DISTINCT FROM 'heap') AS heap,
    json_agg(ARRAY[c.oid::int8, c.relfilenode::int8] ORDER BY c.oid)
      FILTER (WHERE c.relkind = 'r') AS parts
  FROM parts p JOIN pg_class c ON c.oid = p.part LEFT JOIN pg_am m ON m.oid = c.relam
  GROUP BY p.root
)
SELECT c.oid, json_build_object(
  'partitioned', s.partitioned OR c.relkind = 'p',
  'heap', s.heap,
  'parts', coalesce(s.parts, '[]'),
  'usable', has_schema_privilege(c.relnamespace, 'USAGE') IS TRUE,
  'granted', has_table_privilege(c.oid, 'SELECT') IS TRUE,
  'row_security', row_security_active(c.oid),
  'columns', ARRAY(
    SELECT json_build_object(
      'number', a.attnum,
      'name', a.attname,
      'declared', format_type(a.atttypid, a.atttypmod),
      'base', format_type(t.oid, -1),
      'type_name', t.typname,
      'category', t.typcategory,
      'modifier', greatest(a.atttypmod, d.modifier),
      'labels', ARRAY(
        SELECT enumlabel FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem) ORDER BY enumsortorder),
      'nullable', NOT a.attnotnull AND d.required IS NOT TRUE,
      'has_default', a.atthasdef OR a.attidentity <> '' OR d.defaulted IS TRUE,
      'generated', a.attgenerated <> '' OR a.attidentity = 'a',
      'granted', has_column_privilege(c.oid, a.attnum, 'SELECT') IS TRUE)
    FROM pg_attribute a
    LEFT JOIN bases d ON d.oid = a.atttypid
    JOIN pg_type t ON t.oid = coalesce(d.base, a.atttypid)
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum),
  'unique', ARRAY(
    SELECT json_build_array(indisprimary, (indkey::int2[])[0:indnkeyatts - 1])
    FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid ORDER BY indexrelid),
  'foreign_keys', ARRAY(
    SELECT json_build_array(
      k.conkey,
      coalesce(pg_partition_root(k.confrelid)::oid, k.confrelid)::int8,
      ARRAY(
        SELECT a.attname FROM unnest(k.confkey) WITH ORDINALITY f(number, place)
        JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = f.number ORDER BY f.place))
    FROM pg_constraint k
    WHERE k.conrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0 ORDER BY k.oid),
  'checks', ARRAY(
    SELECT oid::int8 FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' ORDER BY oid),
  'definition', concat(
    c.relrowsecurity, c.relforcerowsecurity,
    ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = c.oid ORDER BY oid),
    ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = c.oid ORDER BY oid),
    ARRAY(SELECT (oid, xmin) FROM pg_policy WHERE polrelid = c.oid ORDER BY oid),
    ARRAY(SELECT (oid, tgenabled) FROM pg_trigger
      WHERE tgrelid = c.oid AND NOT tgisinternal ORDER BY oid))
)::text
FROM storage s JOIN pg_class c ON c.oid = s.root
