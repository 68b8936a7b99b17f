// Package queue is a Pebble database that holds ordered logs with reader
// cursors, and plain keys that can be written in the same batch. It knows bytes,
// not rows.
//
// What must be durable before what:
//   - An entry is shown to readers only once its batch is synced. Pebble shows it
//     sooner, so each Log tracks its own durable end.
//   - A cursor is stored without a sync. After a crash it may be older than it was,
//     so readers must recognise entries that they have already handled.
//   - Entries are deleted in the batch that stores the cursor that passed them, so
//     no stored cursor is ever before the start of its log.
package queue
