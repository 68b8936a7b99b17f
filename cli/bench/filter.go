package bench

import "context"

var filteredLoads = []load{insertsLoad, updatesLoad}

// passesAll reads a column outside the key, so the source must log whole old rows.
const passesAll = "customer >= 0"

// measureFilter is end-to-end with a WHERE that passes every row, beside the same without one.
// Each side has its own source and backlog, because the WHERE changes what the source logs.
func measureFilter(ctx context.Context, t *trial) ([]figure, error) {
	f := figure{name: t.name(), unit: rowsPerSecond, goal: ratioAtLeast(0.85), reference: "no filter"}
	for i, s := range t.order() {
		if i > 0 {
			if err := t.startAfresh(ctx); err != nil {
				return nil, err
			}
		}
		if t.where = ""; s == cdrSide {
			t.where = passesAll
		}
		var alone figure
		if err := t.timeBacklog(ctx, []side{cdrSide}, inLog, &alone); err != nil {
			return nil, err
		}
		if f.values[s] = alone.values[cdrSide]; s == cdrSide {
			f.memory = alone.memory
		}
	}
	return []figure{f}, nil
}

// filteredDefinition replicates the rows of orders that pass a condition, and the marks.
func filteredDefinition(where string) []string {
	return []string{
		"CREATE REPLICATE orders PRIMARY 'bench@a:public.orders' AS 'select * from orders where " + where + "', TARGET 'bench@b:public.orders'",
		"CREATE REPLICATE marks PRIMARY 'bench@a:public.marks', TARGET 'bench@b:public.marks'",
		"CREATE GROUP bench (orders, marks)",
	}
}
