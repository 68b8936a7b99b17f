CREATE SCHEMA old;
CREATE TYPE region AS ENUM ('north', 'south');
CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    line serial,
    day date,
    region region,
    size int CHECK (size > 0),
    twice int GENERATED ALWAYS AS (size * 2) STORED,
    PRIMARY KEY (id, day, region),
    UNIQUE (line, id, day, region)
) PARTITION BY RANGE (day);
CREATE TABLE old.events_past PARTITION OF events (size DEFAULT 3 NOT NULL, CHECK (size < 9))
    FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE events_now PARTITION OF events FOR VALUES FROM ('2020-01-01') TO ('2030-01-01') PARTITION BY LIST (region);
CREATE TABLE north PARTITION OF events_now FOR VALUES IN ('north') PARTITION BY HASH (id);
CREATE TABLE north_0 PARTITION OF north FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE north_1 PARTITION OF north FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE events_past PARTITION OF events DEFAULT;
CREATE INDEX own_name ON north_0 (size);
CREATE INDEX by_size ON events (size);
CREATE INDEX only_here ON north_1 (twice);

CREATE TABLE words (word text, n int) PARTITION BY LIST (lower(word) COLLATE "C");
CREATE TABLE reordered (n int, word text);
ALTER TABLE words ATTACH PARTITION reordered FOR VALUES IN ('a', NULL);
