-- The object whose id is $1. An array stands for its element and a multirange
-- for its range, because making the one makes the other.
, given AS (
    SELECT split_part($1, ':', 1)::oid AS class, split_part($1, ':', 2)::oid AS oid
), element AS (
    SELECT class, coalesce((SELECT e.oid FROM pg_type a JOIN pg_type e ON e.oid = a.typelem AND e.typarray = a.oid
        WHERE a.tableoid = class AND a.oid = g.oid), g.oid) AS oid
    FROM given g
), subject AS MATERIALIZED (
    SELECT class, coalesce((SELECT rngtypid FROM pg_range
        WHERE class = 'pg_type'::regclass AND rngmultitypid = e.oid), e.oid) AS oid
    FROM element e
)
SELECT jsonb_build_object(
    'Kind', i.type,
    'Catalog', o.class::int8,
    'Name', (SELECT name FROM names WHERE classid = o.class AND objid = o.oid),
    'Identity', replace(i.identity, '"', ''),
    'Schema', (SELECT nspname FROM pg_namespace WHERE oid = to_regnamespace(i.schema))
) || coalesce(
    (SELECT jsonb_build_object('Extension', extname, 'Needs', ARRAY[x.tableoid || ':' || x.oid])
    FROM pg_depend JOIN pg_extension x ON x.oid = refobjid
    WHERE classid = o.class AND objid = o.oid AND deptype = 'e' AND i.type <> 'schema'),

    (SELECT jsonb_build_object('Needs', direct.ids,
        'Create', format('CREATE EXTENSION %I SCHEMA %s', extname, extnamespace::regnamespace))
    FROM pg_extension WHERE tableoid = o.class AND oid = o.oid),

    (SELECT jsonb_build_object('Owner', pg_get_userbyid(nspowner), 'Create', 'CREATE SCHEMA ' || i.identity)
    FROM pg_namespace WHERE tableoid = o.class AND oid = o.oid),

    (SELECT jsonb_build_object('Needs', direct.ids, 'Owner', pg_get_userbyid(relowner),
        'Create', format('CREATE SEQUENCE %s AS %s %s', i.identity, s.type, s.options))
    FROM pg_class r JOIN sequences s ON seqrelid = r.oid WHERE r.tableoid = o.class AND r.oid = o.oid),

    -- The locale's column has had three names, and rules came with 16.
    (SELECT jsonb_build_object('Needs', direct.ids, 'Owner', pg_get_userbyid(collowner),
        'Create', format('CREATE COLLATION %s (%s)', i.identity, concat_ws(', ',
            'provider = ' || CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
            CASE collprovider WHEN 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
                ELSE format('locale = %L', coalesce(j ->> 'colllocale', j ->> 'colliculocale', collcollate)) END,
            'deterministic = ' || collisdeterministic,
            'rules = ' || quote_literal(j ->> 'collicurules'))))
    FROM pg_collation c, to_jsonb(c) j
    WHERE c.tableoid = o.class AND c.oid = o.oid AND collnamespace <> 'pg_catalog'::regnamespace),

    (SELECT jsonb_build_object('Owner', pg_get_userbyid(typowner)) || CASE typtype
        WHEN 'e' THEN jsonb_build_object('Needs', direct.ids,
            'Create', format('CREATE TYPE %s AS ENUM (%s)', i.identity, (
                SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
                FROM pg_enum WHERE enumtypid = t.oid)))

        -- The row type of a table or view is not ours to make.
        WHEN 'c' THEN (SELECT jsonb_build_object(
            'Needs', direct.ids || ARRAY(SELECT id FROM needs WHERE classid = r.tableoid AND objid = r.oid),
            'Create', format('CREATE TYPE %s AS (%s)', i.identity, (
                SELECT string_agg(format('%I %s', attname, a.type), ', ' ORDER BY attnum)
                FROM attributes a WHERE attrelid = r.oid)))
            FROM pg_class r WHERE r.oid = typrelid AND relkind = 'c')

        -- What the default needs is recorded among the needs of the domain.
        WHEN 'd' THEN jsonb_build_object(
            'Needs', ARRAY(SELECT id FROM needs WHERE classid = o.class AND objid = o.oid
                AND (refclassid, refobjid) IN (('pg_type'::regclass, typbasetype),
                    ('pg_collation'::regclass, typcollation), ('pg_namespace'::regclass, typnamespace))),
            'Create', concat_ws(' ', 'CREATE DOMAIN', i.identity, 'AS', format_type(typbasetype, typtypmod),
                'COLLATE ' || nullif(typcollation, 0)::regcollation, CASE WHEN typnotnull THEN 'NOT NULL' END),
            'Options', ARRAY(SELECT json_build_object('Needs', direct.ids,
                    'SQL', 'DEFAULT (' || pg_get_expr(typdefaultbin, 0) || ')') WHERE typdefaultbin IS NOT NULL)
                || ARRAY(SELECT clause FROM checks WHERE contypid = t.oid ORDER BY conname))

        -- A range can do without subtype_diff, which only tunes indexes. One with
        -- a canonical function cannot be made without code in C.
        WHEN 'r' THEN (SELECT jsonb_build_object(
            'Needs', array_remove(direct.ids, 'pg_proc'::regclass::oid || ':' || rngsubdiff::oid)
                || ARRAY(SELECT id FROM needs WHERE classid = o.class AND objid = rngmultitypid),
            'Create', format('CREATE TYPE %s AS RANGE (', i.identity) || concat_ws(', ',
                'subtype = ' || rngsubtype::regtype,
                'multirange_type_name = ' || rngmultitypid::regtype,
                (SELECT format('subtype_opclass = %s.%I', opcnamespace::regnamespace, opcname)
                    FROM pg_opclass WHERE oid = rngsubopc AND NOT opcdefault),
                'collation = ' || nullif(rngcollation, 0)::regcollation),
            'Options', ARRAY(SELECT jsonb_build_object('Needs', direct.ids,
                    'SQL', format(', subtype_diff = %s.%I', pronamespace::regnamespace, proname))
                FROM pg_proc WHERE oid = rngsubdiff),
            'Close', ')',
            'Multirange', rngmultitypid::regtype::text)
            FROM pg_range WHERE rngtypid = t.oid AND rngcanonical::oid = 0)
        END
    FROM pg_type t WHERE t.tableoid = o.class AND t.oid = o.oid),

    '{}')
FROM subject o, pg_identify_object(o.class, o.oid, 0) i,
    LATERAL (SELECT ARRAY(SELECT id FROM needs WHERE classid = o.class AND objid = o.oid) AS ids) direct
