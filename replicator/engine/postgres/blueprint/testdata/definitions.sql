-- One line for each fact about the application's objects, to compare two
-- databases by. It shares nothing with the queries that draw blueprints.
WITH schemas AS (
    SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema)'
), relations AS (
    SELECT c.* FROM pg_class c JOIN schemas s ON s.oid = relnamespace
)
SELECT concat_ws(' ', 'schema', nspname) FROM schemas
UNION ALL SELECT concat_ws(' ', 'extension', extname, extnamespace::regnamespace) FROM pg_extension
UNION ALL SELECT concat_ws(' ', 'relation', oid::regclass, relkind, relowner::regrole, relreplident,
    pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid),
    (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = oid AND relispartition)) FROM relations
UNION ALL SELECT concat_ws(' ', 'column', attrelid::regclass, rank() OVER (PARTITION BY attrelid ORDER BY attnum),
    attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attgenerated,
    pg_get_expr(adbin, adrelid), pg_get_serial_sequence(attrelid::regclass::text, attname))
    FROM pg_attribute JOIN relations r ON r.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p', 'c')
UNION ALL SELECT concat_ws(' ', 'constraint', conrelid::regclass, contypid::regtype, conname, pg_get_constraintdef(k.oid))
    FROM pg_constraint k JOIN schemas s ON s.oid = connamespace WHERE contype NOT IN ('f', 'n')
UNION ALL SELECT concat_ws(' ', 'index', pg_get_indexdef(oid), indisvalid, indisreplident)
    FROM pg_index JOIN relations ON oid = indexrelid
UNION ALL SELECT concat_ws(' ', 'sequence', schemaname, sequencename, data_type, start_value, min_value, max_value,
    increment_by, cycle, cache_size) FROM pg_sequences
UNION ALL SELECT concat_ws(' ', 'type', t.oid::regtype, typtype, typowner::regrole, format_type(typbasetype, typtypmod),
    typnotnull, typcollation::regcollation, pg_get_expr(typdefaultbin, 0),
    ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
    FROM pg_type t JOIN schemas s ON s.oid = typnamespace WHERE typtype <> 'b'
UNION ALL SELECT concat_ws(' ', 'range', rngtypid::regtype, rngsubtype::regtype, rngmultitypid::regtype,
    rngcollation::regcollation, rngsubdiff, (SELECT opcname FROM pg_opclass WHERE oid = rngsubopc)) FROM pg_range
UNION ALL SELECT concat_ws(' ', 'collation', c.oid::regcollation, collowner::regrole, collprovider, collisdeterministic,
    to_jsonb(c) - '{oid,collnamespace,collowner}'::text[]) FROM pg_collation c JOIN schemas s ON s.oid = collnamespace
ORDER BY 1
