package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdr.example/cdr/replicator/change"
)

// The sizes of the fixed parts of two events.
const (
	queryHeader = 13
	loadHeader  = 26
)

// takeQuery carries out the statements that shape transactions, which the server spells itself. It keeps the others.
func (r *Reader) takeQuery(e event) (done bool, err error) {
	body, header := e.body(), queryHeader
	if e.kind() == replication.EXECUTE_LOAD_QUERY_EVENT {
		header = loadHeader
	}
	status := body[header:][:binary.LittleEndian.Uint16(body[11:])]
	database := body[header+len(status):][:body[8]]
	text := body[header+len(status)+len(database)+1:]
	if e.kind() == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		if text, err = mysql.DecompressMariadbData(text); err != nil {
			return false, unreadable(e)
		}
	}
	var argument string
	is := func(prefix string) bool {
		rest, found := bytes.CutPrefix(text, []byte(prefix))
		if found {
			argument = strings.Trim(string(rest), "`\"")
		}
		return found
	}
	switch {
	case string(text) == "BEGIN", is("XA START "):
		r.open = true
	case string(text) == "COMMIT":
		return true, nil
	case string(text) == "ROLLBACK":
		r.begin()
		return true, nil
	case is("SAVEPOINT "):
		r.txn.mark(argument)
	case is("ROLLBACK TO "):
		r.txn.rollBackTo(argument)
	case is("XA END "):
		r.xa.ended = argument
	case is("XA ROLLBACK "):
		r.forget(argument)
		return true, nil
	case is("XA COMMIT "):
		return true, r.commitPrepared(argument)
	default:
		return !r.open, r.keep(text, database, status)
	}
	return false, nil
}

func (r *Reader) keep(text, database, status []byte) error {
	collation, mode := sessionOf(status)
	r.scratch = append(binary.LittleEndian.AppendUint16(r.scratch[:0], collation), byte(len(database)))
	entry := Entry{Data: append(append(r.scratch, database...), text...)}
	if r.open {
		entry.Flags = AmongRows
	}
	if mode&noBackslashEscapes != 0 {
		entry.Flags |= Verbatim
	}
	if mode&strictModes == 0 {
		entry.Flags |= Lax
	}
	return r.txn.add(entry)
}

// Bits of sql_mode.
const noBackslashEscapes, strictModes = 1 << 20, 3 << 21

// sessionOf finds the session's character set and sql_mode among a statement's status variables. What is absent is zero.
func sessionOf(status []byte) (collation uint16, sqlMode uint64) {
	const flags, mode, increments, charsets, catalog = 0, 1, 3, 4, 6
	for len(status) > 2 {
		switch status[0] {
		case flags, increments:
			status = status[5:]
		case mode:
			sqlMode, status = binary.LittleEndian.Uint64(status[1:]), status[9:]
		case catalog:
			status = status[2+int(status[1]):]
		case charsets:
			return binary.LittleEndian.Uint16(status[1:]), sqlMode
		default:
			return 0, sqlMode
		}
	}
	return 0, sqlMode
}

// maxPrepared is how many prepared transactions a Reader holds. Others it reads again when they commit.
const maxPrepared = 64

// xa is what a Reader knows of distributed transactions.
type xa struct {
	// ended is the id of the one being read.
	ended    string
	prepared map[string]*Transaction
	// only, if not empty, is the one that a search is for.
	only string
}

// prepare puts the transaction aside.
func (r *Reader) prepare() {
	r.forget(r.xa.ended)
	if len(r.xa.prepared) < maxPrepared && (r.xa.only == "" || r.xa.only == r.xa.ended) {
		r.xa.prepared[r.xa.ended], r.txn = r.txn, &Transaction{folder: r.config.Folder}
	}
	r.begin()
}

func (r *Reader) forget(id string) {
	if prepared := r.xa.prepared[id]; prepared != nil {
		prepared.reset()
		delete(r.xa.prepared, id)
	}
}

func (r *Reader) commitPrepared(id string) (err error) {
	prepared := r.xa.prepared[id]
	if delete(r.xa.prepared, id); prepared == nil && r.xa.only == "" {
		prepared, err = r.recall(id)
	}
	if prepared != nil {
		prepared.Time, prepared.Exact = r.txn.Time, r.txn.Exact
		r.txn.reset()
		r.txn = prepared
	}
	return err
}

// recall looks for a prepared transaction that was not put aside, from the current file backwards.
func (r *Reader) recall(id string) (*Transaction, error) {
	file, _ := Split(r.dump.end)
	for until := r.dump.end; ; file-- {
		start := change.Position(file<<offsetBits | firstEvent)
		found, err := r.search(id, start, until)
		if refusal, ok := errors.AsType[*mysql.MyError](err); ok && refusal.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
			return nil, &Damaged{"an XA transaction has committed whose rows are in a file that was purged"}
		}
		if found != nil || err != nil {
			return found, err
		}
		until = start
	}
}

// search returns the transaction with an id that was prepared between two positions, and is still undecided at the second.
func (r *Reader) search(id string, from, until change.Position) (*Transaction, error) {
	config := r.config
	config.Replica = 0
	earlier, err := Open(r.ctx, config, from)
	if err != nil {
		return nil, err
	}
	defer earlier.Close()
	for earlier.xa.only = id; ; {
		e, err := earlier.dump.next()
		if err == io.EOF || err == nil && earlier.dump.end >= until { //nolint:errorlint // ours is not wrapped
			found := earlier.xa.prepared[id]
			delete(earlier.xa.prepared, id)
			return found, nil
		}
		var done bool
		if err == nil {
			done, err = earlier.take(e)
		}
		if err != nil {
			return nil, err
		}
		if done {
			earlier.begin()
		}
	}
}
