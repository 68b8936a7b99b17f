// Package sqlfront is the MySQL-protocol server: it parses, authorises and
// renders. go-mysql-server answers queries on the sysmaster tables, and cdr's
// own statements go to a Backend.
//
// That engine is open by default, so a request passes these gates in turn:
//
//   - conn.go caps its bytes, and tls.go keeps passwords off plain remote links;
//   - parser.go caps its complexity, because the engine recurses freely;
//   - screen.go admits only the kinds of statement that it lists;
//   - the engine checks privileges for its statements, and node.go for ours.
//
// The engine's system variables and loggers are global to the process. The
// libraries log through slog's default logger, at debug level.
package sqlfront
