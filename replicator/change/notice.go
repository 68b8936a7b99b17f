package change

import (
	"cmp"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/schema"
)

// Notice is what an Event says of a table, apart from its rows. It has one of its three parts at most.
type Notice struct {
	// Statement is DDL that the source has run at this point, and each receiver is to run.
	Statement string `json:",omitempty"`
	// Altered says how the source's table has changed. With Executed, a Statement did that.
	Altered  *schema.Alteration `json:",omitempty"`
	Executed bool               `json:",omitempty"`
	// Sequences gives the last value of each sequence that feeds a column, by the column's name.
	Sequences map[string]int64 `json:",omitempty"`
}

// Matters reports whether the notice says anything.
func (n Notice) Matters() bool {
	return n.Statement != "" || len(n.Sequences) > 0 || n.Altered != nil && n.Altered.Matters()
}

// Through returns what a view shows of a notice.
func (n Notice) Through(view catalog.View) Notice {
	if view.From == "" {
		return n
	}
	shown := Notice{Executed: n.Executed, Sequences: map[string]int64{}}
	for column, value := range n.Sequences {
		if name, sent := view.Receiver(column); sent {
			shown.Sequences[name] = value
		}
	}
	if n.Altered != nil {
		shown.Altered = n.Altered.Listed(view.Receiver)
	}
	return shown
}

// NoticeAt returns the event's notice for a member.
func (e Event) NoticeAt(site catalog.Site) *Notice { return cmp.Or(e.At(site).Notice, e.Notice) }

// Alters reports whether the event may have a receiver run DDL.
func (e Event) Alters() bool {
	alters := func(n *Notice) bool { return n != nil && (n.Statement != "" || n.Altered != nil) }
	return alters(e.Notice) || slices.ContainsFunc(e.Receivers, func(r Receiver) bool { return alters(r.Notice) })
}
