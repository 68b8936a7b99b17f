package store

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/folder"
)

// mover is a server with a frame in its own stream, and one in another's.
type mover struct {
	*Store
	t    *testing.T
	home Home
	top  string
}

var origins = []catalog.Site{{Server: 1, Database: "own"}, {Server: 2, Database: "other"}}

func newMover(t *testing.T) *mover {
	m := &mover{t: t, top: t.TempDir()}
	m.home = Home{Dir: m.dir("data"), Name: "a", Options: queue.Options{Log: slog.New(slog.DiscardHandler)}}
	m.open()
	t.Cleanup(func() { must(t, m.Close()) })
	must(t, m.Enter(1, catalog.Records{Servers: []catalog.Server{{Meta: catalog.Meta{ID: 1, Name: "a"}}}}))
	for _, origin := range origins {
		stream, err := m.Stream(origin)
		must(t, err)
		must(t, stream.SetReaders([]string{"r"}))
		must(t, stream.Append([]queue.Entry{{Seq: 7, Data: []byte(origin.Database)}}))
	}
	return m
}

func (m *mover) dir(name string) string {
	if name == "" {
		return ""
	}
	must(m.t, os.MkdirAll(filepath.Join(m.top, name), 0o700))
	return filepath.Join(m.top, name)
}

func (m *mover) open() {
	s, err := OpenHome(m.home)
	must(m.t, err)
	m.Store = s
}

func (m *mover) wish(send, receive string) {
	_, err := m.Edit(func(e catalog.Editor) (catalog.Records, error) {
		return e.AlterServer("a", catalog.ServerOptions{catalog.OptionSendDirectory: m.dir(send), catalog.OptionReceiveDirectory: m.dir(receive)})
	})
	must(m.t, err)
	must(m.t, m.Close())
}

// want starts the server, and checks its frames and which folders hold a queue.
func (m *mover) want(folders ...string) {
	m.t.Helper()
	m.open()
	for _, origin := range origins {
		stream, err := m.Stream(origin)
		must(m.t, err)
		if entries, err := stream.Read(0, 1); len(entries) != 1 || string(entries[0].Data) != origin.Database || stream.Bytes() == 0 {
			m.t.Errorf("stream %s has %v (%v)", origin.Database, entries, err)
		}
	}
	found, _ := filepath.Glob(m.top + "/*/*/LOCK")
	for i, name := range folders {
		folders[i] = filepath.Join(m.top, name, "LOCK")
	}
	if slices.Sort(folders); !slices.Equal(found, folders) {
		m.t.Errorf("the queues are %v, want %v", found, folders)
	}
}

func TestQueuesMove(t *testing.T) {
	m := newMover(t)
	for _, step := range [][]string{
		{"", "x", "data/queue", "x/cdr-a-receive"}, {"x", "y", "x/cdr-a-send", "y/cdr-a-receive"}, {"y", "y", "y/cdr-a-send"},
		{"y", "x", "y/cdr-a-send", "x/cdr-a-receive"}, {"", "", "data/queue"}, {"x", "", "x/cdr-a-send"},
	} {
		m.wish(step[0], step[1])
		m.want(step[2:]...)
	}
	if errors := m.Journal().Errors; len(errors) > 0 {
		t.Errorf("logged %v", errors)
	}
}

func TestMoveDeletesOnlyWhatItMade(t *testing.T) {
	m := newMover(t)
	m.wish("x", "")
	there := filepath.Join(m.dir("x/cdr-a-send"), "000001.sst")
	must(t, os.WriteFile(there, []byte("half"), 0o600))
	m.want("data/queue")
	if errors := m.Journal().Errors; len(errors) != 1 || errors[0].Code != catalog.CodeNoQueueLocation {
		t.Errorf("logged %v", errors)
	}

	// The same folder, as a crash in mid-copy leaves it.
	must(t, m.Close())
	must(t, folder.WriteJSON(filepath.Join(m.home.Dir, placesFile), places{Discard: filepath.Dir(there)}))
	m.want("x/cdr-a-send")

	// An empty folder in its place is no queue.
	must(t, m.Close())
	must(t, os.Rename(filepath.Dir(there), m.top+"/away"))
	m.dir("x/cdr-a-send")
	if _, err := OpenHome(m.home); catalog.CodeOf(err) != catalog.CodeNoQueueLocation {
		t.Fatalf("opened an empty folder: %v", err)
	}
	must(t, os.RemoveAll(filepath.Dir(there)))
	must(t, os.Rename(m.top+"/away", filepath.Dir(there)))
	m.want("x/cdr-a-send")
}
