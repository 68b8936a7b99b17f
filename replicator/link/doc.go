// Package link connects servers: gRPC over mutual TLS. Roots link to each other, and
// every other server to its parent and children.
//
// Each server has its own key, and the catalog lists the fingerprints of all
// members' keys. No certificate authority is involved: a client accepts only
// the key that it dialled for, and a server answers only its neighbours, apart from
// the call that redeems a join token. Each end of a link is a client of the other. A
// parent never dials: its connection runs through a tunnel in the child's.
//
// Three things cross a link. Exchanges, every second and on every change, spread
// the catalog and the reports, and show whether the link is up. Calls carry out
// statements, and are relayed hop by hop. Streams carry frames, which the receiver
// acknowledges once they are durable; until then the sender keeps them.
//
// A link rests while it is idle or closed by command. Then nothing crosses it, and
// only a child's connection stays, so that the parent can end the rest.
package link
