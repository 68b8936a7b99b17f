-- The table whose OID is $1, with the OIDs of its partitions. Rows can be applied
-- by any usable index, so all of them count as keys unless one is preferred.
, usable AS (
    SELECT indexrelid, indisprimary OR indisreplident AS preferred FROM pg_index
    WHERE indrelid = $1 AND indisvalid AND indisunique AND indimmediate AND NOT indisexclusion
        AND indpred IS NULL AND indexprs IS NULL
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid
            AND attnum = ANY (indkey[0:indnkeyatts - 1]) AND (NOT attnotnull OR attgenerated <> ''))
)
SELECT json_build_object(
    'ID', c.tableoid || ':' || c.oid,
    'Schema', n.nspname,
    'Name', c.relname,
    'Literal', '''' || replace(c.oid::regclass::text, '''', '''''') || '''::"regclass"',
    'Owner', pg_get_userbyid(c.relowner),
    'SchemaOwner', pg_get_userbyid(n.nspowner),
    'Foreign', c.relkind = 'f',
    'Bound', pg_get_expr(c.relpartbound, c.oid),
    'PartitionBy', CASE WHEN c.relkind = 'p' THEN json_build_object(
        'SQL', pg_get_partkeydef(c.oid),
        'Needs', ARRAY(SELECT id FROM needs WHERE classid = c.tableoid AND objid = c.oid AND objsubid = 0
            AND refclassid NOT IN (n.tableoid, 'pg_am'::regclass))) END,
    'Children', ARRAY(SELECT inhrelid::int8 FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'p' ORDER BY 1),
    'Checks', ARRAY(SELECT clause FROM checks WHERE conrelid = c.oid ORDER BY conname),

    'Columns', ARRAY(
        SELECT json_build_object(
            'Name', attname,
            'Type', json_build_object('SQL', a.type,
                'Needs', ARRAY(SELECT id FROM needs WHERE classid = c.tableoid AND objid = c.oid AND objsubid = attnum)),
            -- From 18 on, NOT NULL can be NOT VALID.
            'NotNull', attnotnull AND NOT EXISTS (SELECT FROM pg_constraint
                WHERE conrelid = c.oid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated),
            CASE attgenerated WHEN '' THEN 'Default' ELSE 'Generated' END, (
                -- Only a generated column refers to others. Naming the table costs the square of its columns.
                SELECT json_build_object('SQL', pg_get_expr(adbin, CASE attgenerated WHEN '' THEN 0 ELSE adrelid END),
                    'Needs', ARRAY(SELECT id FROM needs WHERE classid = d.tableoid AND objid = d.oid))
                FROM pg_attrdef d WHERE adrelid = c.oid AND adnum = attnum),
            'Virtual', attgenerated = 'v',
            'Sequences', ARRAY(
                SELECT json_build_object(
                    'ID', r.tableoid || ':' || r.oid,
                    'Schema', n.nspname,
                    'Name', r.relname,
                    'Literal', '''' || replace(r.oid::regclass::text, '''', '''''') || '''::"regclass"',
                    'Type', s.type,
                    'Options', s.options,
                    'Identity', CASE WHEN deptype = 'i' THEN
                        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END END)
                FROM pg_depend
                JOIN pg_class r ON classid = r.tableoid AND objid = r.oid
                JOIN sequences s ON seqrelid = r.oid
                WHERE refclassid = c.tableoid AND refobjid = c.oid AND refobjsubid = attnum AND deptype IN ('a', 'i')
                ORDER BY r.relname))
        FROM attributes a WHERE attrelid = c.oid ORDER BY attnum),

    'Indexes', ARRAY(
        SELECT json_build_object(
            'Name', r.relname,
            'Definition', json_build_object(
                -- The deparser's head is rebuilt only to learn its length.
                'SQL', coalesce(pg_get_constraintdef(k.oid), substr(pg_get_indexdef(r.oid), 1 + length(
                    format('CREATE %sINDEX %I ON %s%s ', CASE WHEN indisunique THEN 'UNIQUE ' END, r.relname,
                        CASE WHEN r.relkind = 'I' THEN 'ONLY ' END, c.oid::regclass)))),
                'Needs', ARRAY(SELECT id FROM needs WHERE classid = r.tableoid AND objid = r.oid)),
            'Constraint', k.oid IS NOT NULL,
            'Unique', indisunique,
            'ReplicaIdentity', indisreplident AND c.relreplident = 'i',
            'Key', indisprimary OR indisreplident OR (
                r.oid IN (SELECT indexrelid FROM usable) AND NOT EXISTS (SELECT FROM usable WHERE preferred)),
            'Parent', (SELECT relname FROM pg_inherits JOIN pg_class p ON p.oid = inhparent WHERE inhrelid = r.oid))
        FROM pg_index
        JOIN pg_class r ON r.oid = indexrelid
        LEFT JOIN pg_constraint k ON conrelid = c.oid AND conindid = r.oid AND contype IN ('p', 'u', 'x')
        WHERE indrelid = c.oid AND indisvalid ORDER BY r.oid))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = $1 AND c.relkind IN ('r', 'p', 'f')
