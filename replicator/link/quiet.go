package link

import (
	"context"

	"cdr.example/cdr/catalog"
)

// Quiet says that a method's calls do not keep a link from being idle. Handle must come first.
func (m Method[Request, Reply]) Quiet(mesh *Mesh) {
	h := mesh.handlers[string(m)]
	h.quiet = true
	mesh.handlers[string(m)] = h
}

// Mention calls a quiet method on a neighbour, if the link to it happens to be open.
func (m Method[Request, Reply]) Mention(ctx context.Context, mesh *Mesh, neighbour catalog.ID, request Request) (value Reply, err error) {
	if p := mesh.peer(ctx, neighbour); p != nil {
		if s, _ := p.state(); s != nil {
			return m.call(ctx, s.conn, request)
		}
	}
	return value, ErrUnreachable
}
