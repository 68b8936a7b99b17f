CREATE SCHEMA kinds;
CREATE SCHEMA multi;
CREATE SCHEMA ext;
CREATE EXTENSION citext SCHEMA ext;
CREATE EXTENSION pg_trgm SCHEMA ext;
CREATE EXTENSION btree_gist;
CREATE EXTENSION pgcrypto SCHEMA ext;
CREATE COLLATION kinds.plain (locale = 'C');
CREATE TYPE kinds.mood AS ENUM ('sad', 'it''s \ fine');
ALTER TYPE kinds.mood ADD VALUE 'awful' BEFORE 'sad';
CREATE TYPE kinds.nothing AS ENUM ();
CREATE TYPE kinds.only_checked AS ENUM ('x');
CREATE SEQUENCE kinds.tickets AS int START 7;
CREATE DOMAIN kinds.ticket AS int DEFAULT nextval('kinds.tickets');
CREATE DOMAIN kinds.code AS varchar(8) COLLATE kinds.plain NOT NULL DEFAULT 'none'
    CONSTRAINT short CHECK (length(VALUE) < 6) CHECK (VALUE <> 'x'::kinds.only_checked::text);
CREATE DOMAIN kinds.codes AS kinds.code[] CHECK (cardinality(VALUE) > 0);
CREATE DOMAIN kinds.email AS ext.citext DEFAULT 'a@b';
CREATE TYPE kinds.inner AS (moods kinds.mood[], gone int, codes kinds.codes, note text COLLATE kinds.plain);
ALTER TYPE kinds.inner DROP ATTRIBUTE gone;
CREATE TYPE kinds.outer AS (parts kinds.inner[], amount numeric(7, 2));
CREATE TYPE kinds.moods AS RANGE (subtype = kinds.mood, multirange_type_name = multi.moods);
CREATE TYPE kinds.span AS RANGE (subtype = float8, subtype_diff = float8mi);
CREATE TYPE kinds.words AS RANGE (subtype = text, collation = "C", subtype_opclass = text_pattern_ops);
CREATE TABLE everything (
    id int PRIMARY KEY,
    nested kinds.outer[],
    moods multi.moods[],
    span kinds.span,
    words kinds.words,
    nothing kinds.nothing,
    ticket kinds.ticket,
    email kinds.email,
    name text COLLATE kinds.plain,
    body text,
    salt bytea DEFAULT ext.gen_random_bytes(4),
    pause interval day to second(2),
    EXCLUDE USING gist (id WITH =, span WITH &&) WHERE (id > 0)
);
CREATE INDEX ON everything USING gin (body ext.gin_trgm_ops);
