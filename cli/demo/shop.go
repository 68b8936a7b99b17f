package demo

import (
	"context"
	_ "embed" // for shop.sql
	"fmt"
	"sync/atomic"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

//go:embed shop.sql
var shopScript string

var shopTables = []string{"customers", "products", "orders", "order_lines"}

// orderInterval gives 500 orders a second, where the machine can keep up.
const orderInterval = 2 * time.Millisecond

// shoppers place orders in the background.
type shoppers struct {
	orders atomic.Int64

	leave context.CancelFunc
	gone  chan struct{}
	err   error // valid once gone is closed
}

func startShoppers(ctx context.Context, db *sandbox.Login) *shoppers {
	ctx, leave := context.WithCancel(ctx)
	s := &shoppers{leave: leave, gone: make(chan struct{})}
	go func() {
		defer close(s.gone)
		s.err = s.shop(ctx, db)
	}()
	return s
}

func (s *shoppers) shop(ctx context.Context, db *sandbox.Login) error {
	pace := time.NewTicker(orderInterval)
	defer pace.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-pace.C:
		}
		// An order that was cut short might still commit after stop has returned.
		if _, err := db.ExecContext(context.WithoutCancel(ctx), "SELECT serve_customer()"); err != nil {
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

// countRows lists each table's size at both sites.
func countRows(ctx context.Context, store, office *sandbox.Database) (sandbox.Result, error) {
	counts := sandbox.Result{Columns: []string{"table", "rows at store", "rows at office"}}
	for _, table := range shopTables {
		row := []string{table}
		for _, db := range []*sandbox.Database{store, office} {
			count, err := sandbox.Query(ctx, db.Superuser, "SELECT count(*) FROM "+sandbox.Public(table).String())
			if err != nil {
				return sandbox.Result{}, err
			}
			row = append(row, count.String())
		}
		counts.Rows = append(counts.Rows, row)
	}
	return counts, nil
}
