package demo

import (
	"context"
	"database/sql"
	_ "embed" // for shop.sql
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

//go:embed shop.sql
var shopScript string

// orderInterval gives a site 100 orders a second, where the machine can keep up.
const orderInterval = 10 * time.Millisecond

// productOf gives each product its turn.
func productOf(order int64) int64 { return 1 + order%3 }

func placeOrder(site string, order int64) string {
	return fmt.Sprintf("INSERT INTO orders VALUES ('%s', %d, %d)", site, order, productOf(order))
}

func takeStock(order int64) string {
	return fmt.Sprint("UPDATE products SET stock = stock - 1 WHERE id = ", productOf(order))
}

func sell(ctx context.Context, db *sql.DB, site string, order int64) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, placeOrder(site, order)+"; "+takeStock(order)); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// shoppers place orders in the background.
type shoppers struct {
	orders atomic.Int64

	leave context.CancelFunc
	gone  chan struct{}
	err   error // valid once gone is closed
}

func startShoppers(ctx context.Context, site string, db *sql.DB) *shoppers {
	ctx, leave := context.WithCancel(ctx)
	s := &shoppers{leave: leave, gone: make(chan struct{})}
	go func() {
		defer close(s.gone)
		s.err = s.shop(ctx, site, db)
	}()
	return s
}

func (s *shoppers) shop(ctx context.Context, site string, db *sql.DB) error {
	pace := time.NewTicker(orderInterval)
	defer pace.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-pace.C:
		}
		// An order that was cut short might still commit after stop has returned.
		if err := sell(context.WithoutCancel(ctx), db, site, s.orders.Load()+1); err != nil {
			return fmt.Errorf("place order: %w", err)
		}
		s.orders.Add(1)
	}
}

// await returns once count more orders have been placed.
func (s *shoppers) await(ctx context.Context, count int64) error {
	want := s.orders.Load() + count
	return sandbox.Until(ctx, time.Minute, func(context.Context) error {
		select {
		case <-s.gone:
			if s.err != nil {
				return sandbox.GiveUp(s.err)
			}
		default:
		}
		if placed := s.orders.Load(); placed < want {
			return fmt.Errorf("%d of %d orders are placed", placed, want)
		}
		return nil
	})
}

// stop returns when the last order has committed.
func (s *shoppers) stop() error {
	s.leave()
	<-s.gone
	return s.err
}

// readShop returns every row.
func readShop(ctx context.Context, db *sql.DB) (tables []string, err error) {
	for _, query := range []string{"SELECT * FROM products ORDER BY id", "SELECT * FROM orders ORDER BY site, number"} {
		rows, err := sandbox.Query(ctx, db, query)
		if err != nil {
			return nil, err
		}
		tables = append(tables, rows.String())
	}
	return tables, nil
}

// checkSales fails unless so many orders were placed, and as much was taken from the stock.
func checkSales(ctx context.Context, db *sql.DB, sales int64) error {
	var orders, taken int64
	if err := db.QueryRowContext(ctx, "SELECT (SELECT count(*) FROM orders), sum(100000 - stock) FROM products").Scan(&orders, &taken); err != nil {
		return fmt.Errorf("count sales: %w", err)
	}
	if orders != sales || taken != sales {
		return fmt.Errorf("after %d sales there are %d orders, and the stock has fallen by %d", sales, orders, taken)
	}
	return nil
}
