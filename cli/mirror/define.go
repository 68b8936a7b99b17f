package mirror

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront"
	"cdr.example/cdr/sqlfront/client"
)

const (
	// drainPatience is how long a mirror that is about to be removed waits for changes that are on their way.
	drainPatience = 5 * time.Second
	// removePatience is how long it then waits for the databases.
	removePatience = 20 * time.Second
)

// start does whatever an earlier run has left undone. Its statements take only
// seconds, and are not interrupted, so that none is under way during a removal.
func (s *session) start(ctx context.Context) error {
	steady := context.WithoutCancel(ctx)
	replicates, err := s.define(steady)
	if err != nil || ctx.Err() != nil {
		return err
	}
	verb := "Mirroring"
	var outcomes []client.Outcome
	switch {
	case s.Overwrite:
		outcomes, err = s.server.Start(steady, group, client.StartOptions{SyncFrom: Name})
	case slices.ContainsFunc(replicates, func(r client.ReplicateInfo) bool { return r.State == "INACTIVE" }):
		outcomes, err = s.server.Start(steady, group, client.StartOptions{})
	default:
		verb = "Resuming"
		s.retryRefused(ctx)
	}
	if err != nil {
		return err
	}
	s.display.notes(outcomes)
	s.display.say("%s %s. For SQL: cdr sql -c %s, with the password in %s", verb, count(int64(len(replicates)), "table"), s.login.Address, filepath.Join(s.folder, sqlfront.PasswordFile))
	return nil
}

// retryRefused tries again what an earlier run could not apply, since its cause may have been mended.
func (s *session) retryRefused(ctx context.Context) {
	if n, err := s.server.ResolveAll(ctx, client.Retry); err != nil {
		s.display.say("note: %v", err)
	} else if n > 0 {
		s.display.say("Applied %s that had been refused.", count(n, "transaction"))
	}
}

// define makes the group unless it exists, and returns its replicates.
func (s *session) define(ctx context.Context) ([]client.ReplicateInfo, error) {
	groups, err := s.server.Groups(ctx)
	if err == nil {
		err = s.plan.save(s.folder)
	}
	if err == nil && !slices.ContainsFunc(groups, func(g client.GroupInfo) bool { return g.Name == Name }) {
		if _, err = s.server.DefineTableGroup(ctx, Name, s.plan.group(), client.Options{}); err != nil {
			err = errors.Join(err, s.forgetPlan())
		}
	}
	if err != nil {
		return nil, err
	}
	replicates, err := s.server.Replicates(ctx)
	return slices.DeleteFunc(replicates, func(r client.ReplicateInfo) bool { return r.Group != Name }), err
}

func (s *session) forgetPlan() error {
	if err := os.Remove(filepath.Join(s.folder, planFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// drain gives the last changes a moment to arrive.
func (s *session) drain(ctx context.Context) {
	s.display.say("Stopping. Wait a moment: a second Ctrl-C would leave cdr's objects behind.")
	if s.server.Wait(ctx, client.WaitOptions{Timeout: drainPatience}) != nil {
		s.display.say("The target has not caught up. To complete it, run the mirror again with --overwrite. Until then its schema cdr lists any indexes that are still to be made.")
	}
}

// remove takes the slot and all other objects of ours out of the databases.
func (s *session) remove(ctx context.Context) error {
	s.display.say("Removing cdr's objects.")
	for began := time.Now(); ; time.Sleep(pollPause) {
		pending, err := s.server.Purge(ctx, group)
		if err == nil && len(pending) == 0 {
			s.display.say("Removed. The tables and their rows stay.")
			return s.forgetPlan()
		}
		if err == nil && time.Since(began) < removePatience {
			continue
		}
		var causes []string
		if err != nil {
			causes = append(causes, err.Error())
		}
		for _, outcome := range pending {
			causes = append(causes, outcome.Note)
		}
		return catalog.Errorf(catalog.CodeCannotConnect, "the clean-up is not complete (%s), and a slot that is left makes its database keep its log: run this command again with --data %s --remove",
			strings.Join(causes, "; "), s.folder)
	}
}
