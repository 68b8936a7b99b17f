// Package translate stands between a database and the rest of the domain, where the two spell rows differently: dates
// under a mask, and the ids of a device with TRANSLATE KEYS. Frames and comparisons are in the domain's terms,
// and all else on the server, such as the rows' versions, in the database's own.
//
// A row that the application inserts gets an entry.Name, under which it travels until the device has learnt the real id
// that its hub gave it. The hub stores that pair with the row, and is asked before any frame is applied that could
// mention it. Any other row has its real id as its local one, unless that is taken; then it gets a negative one.
//
// Only capture gives a local id to another row, and it does so in log order. An applier may meanwhile have taken the id for
// its old row's, so after its barrier it confirms what it has assumed.
//
// What must be durable before what:
//   - What capture makes of ids is stored with the frame that it was made for, and undone if that is void.
//   - A negative id is stored before the database has it.
package translate
