CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL, price numeric(8,2) NOT NULL, stock integer NOT NULL);
CREATE TABLE orders (site text NOT NULL, number integer NOT NULL, product integer NOT NULL REFERENCES products, PRIMARY KEY (site, number));
INSERT INTO products VALUES (1, 'Oak stool', 45, 100000), (2, 'Linen shade', 18.5, 100000), (3, 'Clay bowl', 7.25, 100000);
