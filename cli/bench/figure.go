package bench

import "fmt"

// figure is one line of the report.
type figure struct {
	name string
	unit unit
	goal goal
	// values holds each side's result, or 0 if it did not take part.
	values [2]float64
	// memory holds the peak bytes of the source's server, then the target's.
	memory []int64
}

// ratio is cdr's value over the built-in's.
func (f figure) ratio() float64 { return f.values[cdrSide] / f.values[builtinSide] }

func (f figure) String() string {
	text := fmt.Sprintf("%s: cdr %s", f.name, f.unit.format(f.values[cdrSide]))
	if f.values[builtinSide] == 0 {
		return text
	}
	return fmt.Sprintf("%s, built-in %s (%.2fx)", text, f.unit.format(f.values[builtinSide]), f.ratio())
}

// medians merges the figures of several runs: the median of each side's values,
// and the highest memory.
func medians(runs [][]figure) []figure {
	var merged []figure
	for i, first := range runs[0] {
		f := figure{name: first.name, unit: first.unit, goal: first.goal, memory: make([]int64, len(first.memory))}
		var builtin, cdr []float64
		for _, run := range runs {
			builtin = append(builtin, run[i].values[builtinSide])
			cdr = append(cdr, run[i].values[cdrSide])
			for server, peak := range run[i].memory {
				f.memory[server] = max(f.memory[server], peak)
			}
		}
		f.values[builtinSide], f.values[cdrSide] = quantile(builtin, 0.5), quantile(cdr, 0.5)
		merged = append(merged, f)
	}
	return merged
}

// unit says how to print a value.
type unit struct {
	suffix   string
	decimals int
}

var (
	rowsPerSecond = unit{" rows/s", 0}
	milliseconds  = unit{" ms", 2}
	megabytes     = unit{" MB", 0}
	percentOfCore = unit{"% of a core", 2}
)

func (u unit) format(value float64) string { return fmt.Sprintf("%.*f%s", u.decimals, value, u.suffix) }

// goal is what cdr aims for. The zero goal is none.
type goal struct {
	kind  goalKind
	limit float64
}

type goalKind int

const (
	noGoal goalKind = iota
	minRatio
	maxRatio
	maxValue
)

func ratioAtLeast(limit float64) goal { return goal{minRatio, limit} }
func ratioAtMost(limit float64) goal  { return goal{maxRatio, limit} }
func under(limit float64) goal        { return goal{maxValue, limit} }

// verdict gives the figure's goal and whether it is met, as text.
func (f figure) verdict() (aim, outcome string) {
	var met bool
	switch limit := f.goal.limit; f.goal.kind {
	case noGoal:
		return "", ""
	case minRatio:
		aim, met = fmt.Sprintf("at least %gx", limit), f.ratio() >= limit
	case maxRatio:
		aim, met = fmt.Sprintf("at most %gx", limit), f.ratio() <= limit
	case maxValue:
		aim, met = fmt.Sprintf("under %g%s", limit, f.unit.suffix), f.values[cdrSide] < limit
	}
	if met {
		return aim, "yes"
	}
	return aim, "NO"
}
