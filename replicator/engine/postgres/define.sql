-- The definition of the table $1, as a schema.Table, with the OIDs of its columns' types. It takes no locks.
WITH RECURSIVE tree(oid, parent, kind, file, tie, bound, depth) AS (
    SELECT oid, 0::oid, relkind, relfilenode, '0', NULL::text COLLATE "C", 0 FROM pg_class WHERE oid = $1
    UNION ALL
    SELECT c.oid, t.oid, c.relkind, c.relfilenode, i.xmin::text, pg_get_expr(c.relpartbound, 0) COLLATE "C", depth + 1
    FROM tree t JOIN pg_inherits i ON i.inhparent = t.oid AND NOT i.inhdetachpending JOIN pg_class c ON c.oid = i.inhrelid
    WHERE t.kind = 'p'
), columns AS (
    SELECT attnum, attname, atttypid, atttypmod, attnotnull, attgenerated, xmin::text::int8 AS version
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
), inside(attnum, oid) AS (
    SELECT attnum, atttypid FROM columns WHERE atttypid >= 16384
    UNION
    SELECT i.attnum, part FROM inside i JOIN pg_type t USING (oid), LATERAL (
        VALUES (t.typbasetype), (t.typelem)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
    ) parts(part) WHERE part >= 16384
), enums AS (
    SELECT attnum, oid, typarray FROM inside JOIN pg_type USING (oid) WHERE typtype = 'e'
)
SELECT json_build_object(
    'Numbers', relnatts,
    'Types', ARRAY(SELECT atttypid::int8 FROM columns ORDER BY attnum),
    'EnumArrays', ARRAY(SELECT typarray::int8 FROM enums),
    'Filled', ARRAY(SELECT DISTINCT attname FROM tree JOIN pg_attribute ON attrelid = tree.oid WHERE atthasmissing AND NOT attisdropped),
    'Columns', ARRAY(
        SELECT json_build_object(
            'Number', attnum, 'Name', attname, 'Declared', format_type(atttypid, atttypmod), 'Modifier', atttypmod,
            'NotNull', attnotnull, 'Version', version, 'Generated', attgenerated <> '',
            'Unlogged', attgenerated = 'v' OR attgenerated = 's' AND current_setting('server_version_num')::int < 180000,
            'Default', (SELECT oid::int8 FROM pg_attrdef WHERE adrelid = $1 AND adnum = attnum),
            'Enums', ARRAY(SELECT oid::int8 FROM enums e WHERE e.attnum = a.attnum ORDER BY 1))
        FROM columns a ORDER BY attnum),
    'Unique', ARRAY(
        SELECT to_json((indkey::int2[])[0:indnkeyatts - 1]) FROM pg_index
        WHERE indrelid = $1 AND indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL),
    'Enums', ARRAY(
        SELECT json_build_object('Ref', e.oid::int8, 'Name', e.oid::regtype::text, 'Labels', ARRAY(
            SELECT json_build_object('Ref', oid::int8, 'Text', enumlabel) FROM pg_enum WHERE enumtypid = e.oid ORDER BY enumsortorder))
        FROM (SELECT DISTINCT oid FROM enums) e ORDER BY e.oid),
    'Parts', ARRAY(
        SELECT json_build_object(
            'Ref', t.oid::int8, 'Parent', parent::int8, 'File', file::int8, 'Tie', tie::int8, 'Bound', bound,
            -- Attaching updates every column, so one that is as old as a system column shows that there was none.
            'Attached', depth > 0 AND NOT EXISTS (
                SELECT FROM pg_attribute own JOIN pg_attribute system ON system.attrelid = own.attrelid AND system.attnum = -1
                WHERE own.attrelid = t.oid AND own.attnum > 0 AND own.xmin = system.xmin AND own.cmin = system.cmin),
            'Shuffled', depth > 0 AND ARRAY(SELECT attname FROM columns ORDER BY attnum)
                <> ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum))
        FROM tree t ORDER BY depth, t.oid))
FROM pg_class WHERE oid = $1
