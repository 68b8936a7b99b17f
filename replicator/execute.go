package replicator

import (
	"context"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/apply"
	"cdr.example/cdr/replicator/link"
)

// The calls of ALTER … EXECUTE. No leaf may make them.
const (
	// AskConsent fails unless a server runs SQL that others send it.
	AskConsent link.Method[struct{}, struct{}] = "consent"
	// Execute runs DDL at a primary, and puts it in its stream.
	Execute link.Method[Execution, struct{}] = "execute"
)

// Execution is DDL for the replicates of one source.
type Execution struct {
	Source     catalog.Site
	Replicates []catalog.ID
	Statement  string
}

func (n *Node) answerExecute() {
	AskConsent.Handle(n.Mesh, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, n.consent() })
	Execute.Handle(n.Mesh, func(ctx context.Context, x Execution) (struct{}, error) {
		if err := n.consent(); err != nil {
			return struct{}{}, err
		}
		s, err := running[captureStage](ctx, n, duty{captureDuty, catalog.Route{Source: x.Source}})
		if err == nil {
			err = s.capture.Execute(ctx, x.Replicates, x.Statement)
		}
		return struct{}{}, withFix(err)
	})
}

func (n *Node) consent() error {
	if n.config.AllowSQL {
		return nil
	}
	return withFix(apply.NoConsent(n.config.Name))
}
