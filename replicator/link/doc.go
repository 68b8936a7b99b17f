// Package link connects servers: gRPC over mutual TLS, in a full mesh.
//
// Each server has its own key, and the catalog lists the fingerprints of all
// members' keys. No certificate authority is involved: a client accepts only
// the key that it dialled for, and a server answers only members, apart from
// the call that redeems a join token.
//
// Three things cross a link. Exchanges, every second and on every change, spread
// the catalog and the reports, and show whether the link is up. Calls carry out
// statements. Streams carry frames, which the receiver acknowledges once they are
// durable; until then the sender keeps them.
package link
