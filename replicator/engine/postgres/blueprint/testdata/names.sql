CREATE SCHEMA "Odd. ""Schema'";
CREATE TYPE "Odd. ""Schema'"."select" AS ENUM ('a');
CREATE TABLE "Odd. ""Schema'"."It's a ""T"". ON \ $$ ééééééééééééééééééééé" (
    "Order" serial,
    "a.b ""c""" "Odd. ""Schema'"."select"[],
    "Identity, with a name of all the sixty-three bytes that fit: 01" int GENERATED ALWAYS AS IDENTITY,
    "user" text CONSTRAINT "it's" CHECK ("user" <> '\''$$'),
    PRIMARY KEY ("Order")
) PARTITION BY HASH ("Order");
CREATE TABLE "Odd. ""Schema'"."table"
    PARTITION OF "Odd. ""Schema'"."It's a ""T"". ON \ $$ ééééééééééééééééééééé" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE INDEX " ON ONLY x USING '$$\" ON "Odd. ""Schema'"."It's a ""T"". ON \ $$ ééééééééééééééééééééé" ("user")
    WHERE "user" <> '\';
