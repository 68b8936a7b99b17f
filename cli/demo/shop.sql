-- A small shop with a year of history, and a function that does one customer's business.

CREATE TYPE order_state AS ENUM ('placed', 'shipped');

CREATE TABLE customers (
    id    int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name  text NOT NULL,
    email text NOT NULL UNIQUE,
    spent numeric(12, 2) NOT NULL DEFAULT 0
);

CREATE TABLE products (
    id      int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text NOT NULL,
    price   numeric(8, 2) NOT NULL,
    stock   int NOT NULL,
    details jsonb NOT NULL
);

CREATE TABLE orders (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer int NOT NULL REFERENCES customers,
    state    order_state NOT NULL DEFAULT 'placed',
    placed   timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE order_lines (
    order_id bigint REFERENCES orders ON DELETE CASCADE,
    line     int,
    product  int NOT NULL REFERENCES products,
    quantity int NOT NULL,
    PRIMARY KEY (order_id, line)
);

CREATE FUNCTION roll(sides int) RETURNS int LANGUAGE sql RETURN 1 + floor(random() * sides);

INSERT INTO customers (name, email)
SELECT ('{Ana,Björn,Chen,Dara,Émile,Farah,Goran,Hana}'::text[])[roll(8)] || ' ' ||
       ('{Ito,Jones,Kaya,López,Mbeki,Novák,O''Neill,Patel}'::text[])[roll(8)],
       'customer' || i || '@shop.example'
FROM generate_series(1, 5000) i;

INSERT INTO products (name, price, stock, details)
SELECT ('{Oak,Steel,Linen,Glass,Clay}'::text[])[roll(5)] || ' ' ||
       ('{lamp,bowl,stool,shelf,vase,tray}'::text[])[roll(6)],
       roll(20000) / 100.0, 10000, jsonb_build_object('grams', roll(5000), 'fragile', roll(4) = 1)
FROM generate_series(1, 500);

INSERT INTO orders (customer, state, placed)
SELECT roll(5000), 'shipped', now() - random() * interval '1 year' FROM generate_series(1, 20000);

INSERT INTO order_lines
SELECT id, line, roll(500), roll(3) FROM orders, generate_series(1, 1 + id % 3) line;

-- Places an order, ships an earlier one, and now and then cancels another.
CREATE FUNCTION serve_customer() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    buyer int := roll(5000);
    new_order bigint;
    item int;
    amount int;
    cost numeric;
BEGIN
    INSERT INTO orders (customer) VALUES (buyer) RETURNING id INTO new_order;
    FOR n IN 1..roll(3) LOOP
        item := roll(500);
        amount := roll(3);
        INSERT INTO order_lines VALUES (new_order, n, item, amount);
        UPDATE products SET stock = stock - amount WHERE id = item RETURNING price * amount INTO cost;
        UPDATE customers SET spent = spent + cost WHERE id = buyer;
    END LOOP;
    UPDATE orders SET state = 'shipped' WHERE id = new_order - 100;
    IF roll(20) = 1 THEN
        DELETE FROM orders WHERE id = new_order - 50;
    END IF;
END $$;

ANALYZE customers, products, orders, order_lines;
