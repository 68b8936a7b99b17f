package link

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

const exchange Method[offer, offer] = "exchange"

// offer is either half of an exchange.
type offer struct {
	// Digest is that of the sender's catalog.
	Digest  uint64
	Records catalog.Records `json:",omitzero"`
	Report  *status.Report  `json:",omitempty"`
	// Detail asks for the large parts of the report.
	Detail status.Detail `json:",omitempty"`
}

// exchange fetches a server's report, and its catalog if that differs from ours.
func (m *Mesh) exchange(ctx context.Context, conn *grpc.ClientConn, timeout time.Duration, announce bool, detail status.Detail) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ours := offer{Digest: m.Store.Catalog().Digest(), Detail: detail}
	if announce {
		// Our own record goes along, so that a server which cannot dial us learns a new address.
		ours.Report, ours.Records.Servers = new(m.Report(0)), []catalog.Server{m.Store.Catalog().Server(m.Store.Self())}
	}
	theirs, err := exchange.call(ctx, conn, ours)
	if err != nil {
		return err
	}
	return m.take(theirs)
}

func (m *Mesh) answerExchange(_ context.Context, from caller, theirs offer) (offer, error) {
	switch {
	case from.server.Deleted:
		// All that a dropped server may learn is that it was dropped.
		return offer{Records: catalog.Records{Servers: []catalog.Server{from.server}}}, nil
	case !from.member():
		return offer{}, catalog.Errorf(catalog.CodeNoPermission, "it does not know this server as a member")
	}
	if err := m.take(theirs); err != nil {
		return offer{}, err
	}
	cat := m.Store.Catalog()
	ours := offer{Digest: cat.Digest(), Report: new(m.Report(theirs.Detail))}
	if ours.Digest != theirs.Digest {
		ours.Records = cat.Records()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// It may have news for us, or have just come back. Only its first exchange on a
	// connection brings a report for sure, so two half-broken links do not spin.
	if p := m.peers[from.server.ID]; p != nil && (p.conn != nil && ours.Digest != theirs.Digest || p.conn == nil && theirs.Report != nil) {
		p.poke()
	}
	return ours, nil
}

func (m *Mesh) take(theirs offer) error {
	if !theirs.Records.Empty() {
		if err := m.Store.Merge(theirs.Records); err != nil {
			return err
		}
	}
	if theirs.Report != nil {
		m.keep(*theirs.Report)
		m.Reported.Raise()
	}
	return nil
}

// keep stores a report, unless it was overtaken on its way.
func (m *Mesh) keep(report status.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.reports[report.Server]
	journal, conflicts := cmp.Or(report.Journal, old.Journal), report.Conflicts
	if conflicts == nil {
		conflicts = old.Conflicts
	}
	// One that is much older shows only that its server's clock was set back.
	if age := old.AsOf.Sub(report.AsOf); age > 0 && age < exchangeTimeout {
		report = old
	}
	report.Journal, report.Conflicts = journal, conflicts
	m.reports[report.Server] = report
}
