-- Common table expressions for the queries that follow this text.
WITH needs AS NOT MATERIALIZED (
    SELECT classid, objid, objsubid, refclassid, refobjid, refclassid || ':' || refobjid AS id
    FROM pg_depend
    WHERE deptype = 'n' OR (deptype = 'a' AND objsubid > 0) -- 14 records a generated column's needs so
), sequences AS NOT MATERIALIZED (
    SELECT seqrelid, format_type(seqtypid, NULL) AS type,
        format('START WITH %s INCREMENT BY %s MINVALUE %s MAXVALUE %s CACHE %s %s',
            seqstart, seqincrement, seqmin, seqmax, seqcache,
            CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END) AS options
    FROM pg_sequence
), attributes AS NOT MATERIALIZED (
    SELECT a.*, format_type(atttypid, atttypmod) || CASE WHEN attcollation = typcollation THEN ''
        ELSE ' COLLATE ' || attcollation::regcollation END AS type
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
    WHERE attnum > 0 AND NOT attisdropped
), checks AS NOT MATERIALIZED (
    SELECT conrelid, contypid, conname, json_build_object(
        'SQL', format('CONSTRAINT %I %s', conname, pg_get_constraintdef(k.oid)),
        'Needs', ARRAY(SELECT id FROM needs WHERE classid = k.tableoid AND objid = k.oid)) AS clause
    FROM pg_constraint k WHERE contype = 'c' AND convalidated
)
