-- The name of everything that a table can depend on.
SELECT tableoid AS classid, oid AS objid, typname AS name FROM pg_type
UNION ALL SELECT tableoid, oid, relname FROM pg_class
UNION ALL SELECT tableoid, oid, nspname FROM pg_namespace
UNION ALL SELECT tableoid, oid, extname FROM pg_extension
UNION ALL SELECT tableoid, oid, collname FROM pg_collation
UNION ALL SELECT tableoid, oid, proname FROM pg_proc
UNION ALL SELECT tableoid, oid, oprname FROM pg_operator
UNION ALL SELECT tableoid, oid, opcname FROM pg_opclass
UNION ALL SELECT tableoid, oid, amname FROM pg_am
UNION ALL SELECT tableoid, oid, cfgname FROM pg_ts_config
UNION ALL SELECT tableoid, oid, dictname FROM pg_ts_dict
