package replicator

import (
	"context"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/link"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
)

// rouseLinks does nothing but, like every call, open the idle links on its way.
const rouseLinks link.Method[struct{}, struct{}] = "rouse"

const rouseEvery = time.Second

// rouse keeps the paths from the primaries of shared tables open while a lane or a copy here is
// unfinished. It may be waiting for their heartbeats, which alone would not end an idle time.
func (n *Node) rouse(ctx context.Context) error {
	for {
		if err := retry.Sleep(ctx, rouseEvery, nil); err != nil {
			return err
		}
		e := n.Store.Editor()
		if !slices.ContainsFunc(e.Servers(), func(s catalog.Server) bool { return e.IdleTimeout(s.ID) > 0 }) {
			continue
		}
		for server := range awaitedPrimaries(e.Catalog, n.Report(0)) {
			bounded, cancel := context.WithTimeout(ctx, greetTimeout)
			_, _ = rouseLinks.Call(bounded, n.Mesh, server, struct{}{}) // a link that is down is tried again anyway
			cancel()
		}
	}
}

func awaitedPrimaries(cat *catalog.Catalog, report status.Report) map[catalog.ID]bool {
	servers := map[catalog.ID]bool{}
	add := func(replicate catalog.ID) {
		if r, _ := cat.Runnable(replicate); r.Shared() {
			for _, m := range r.CorePrimaries() {
				servers[m.Site.Server] = true
			}
		}
	}
	for _, stream := range report.Streams {
		for _, c := range stream.Copies {
			add(c.Replicate)
			if cat.DeviceRoute(catalog.Route{Source: c.Target, Target: catalog.Site{Server: report.Server, Database: stream.Database}}) {
				servers[c.Target.Server] = true
			}
		}
	}
	for _, applier := range report.Appliers {
		for _, f := range applier.Follows {
			if f.Joining || f.Refreshing() || applier.Backlog.Bytes[f.Replicate] > 0 {
				add(f.Replicate)
			}
		}
	}
	return servers
}
