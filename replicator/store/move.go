package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/folder"
)

// A move has three steps, each durable before the next: the new folder is noted as one to
// discard; it is filled; and it is noted as the queue's, with the old one to discard. So after
// a crash the queue is whole in one of the two, and the next start deletes the other.

// move takes the queues to where the store's catalog wants them. The store is of no use afterwards, unless it still has o.main.
func (o *opening) move(s *Store) error {
	self, cat := s.Self(), s.Catalog()
	if self == 0 {
		return nil
	}
	send, receive := cat.Option(self, catalog.OptionSendDirectory), cat.Option(self, catalog.OptionReceiveDirectory)
	if filepath.Clean(receive) == filepath.Clean(send) {
		receive = ""
	}
	if err := o.moveReceived(o.place(receive, "receive"), foreignTo(self)); err != nil {
		return err
	}
	return o.moveMain(o.place(send, "send"))
}

// place names a queue's own folder in a directory, which may hold anything else.
func (o *opening) place(dir, kind string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "cdr-"+catalog.Fold(o.Name)+"-"+kind)
}

// foreignTo picks the logs that are the streams of other servers.
func foreignTo(self catalog.ID) func(name string) bool {
	return func(name string) bool {
		server, _, _ := strings.Cut(name, "/")
		return parseID(server) != 0 && parseID(server) != self
	}
}

func (o *opening) moveMain(to string) error {
	if to == o.Send {
		return nil
	}
	from, dir := o.mainDir(), to
	if to == "" {
		dir = filepath.Join(o.Dir, "queue")
	}
	if err := o.claim(dir, o.main); err != nil {
		return err
	}
	if err := o.main.CopyTo(dir); err != nil {
		return err
	}
	if err := o.commit(places{Send: to, Receive: o.Receive, Discard: from}); err != nil {
		return err
	}
	o.Options.Log.Info("moved the main queue", "to", dir)
	return o.reopen()
}

func (o *opening) moveReceived(to string, foreign func(string) bool) (err error) {
	if to == o.Receive {
		return nil
	}
	from := o.main
	if o.received != nil {
		from = o.received
	}
	if to == "" {
		err = o.mergeReceived(foreign)
	} else if err = o.claim(to, from); err == nil {
		err = o.fill(to, from, foreign)
	}
	if err == nil {
		err = o.commit(places{Send: o.Send, Receive: to, Discard: o.Receive})
	}
	if err != nil {
		return err
	}
	o.Options.Log.Info("moved the receive queue", "to", o.shown(to))
	return o.reopen()
}

func (o *opening) fill(dir string, from *queue.Queue, foreign func(string) bool) error {
	to, err := o.openQueue(dir, false)
	if err != nil {
		return err
	}
	return errors.Join(from.CopyLogs(to, foreign), to.Close())
}

// mergeReceived copies the streams of other servers back into the main queue.
func (o *opening) mergeReceived(foreign func(string) bool) error {
	err := checkRoom(o.mainDir(), o.received)
	if err == nil {
		err = o.main.DropLogs(foreign)
	}
	if err != nil {
		return err
	}
	return o.received.CopyLogs(o.main, foreign)
}

// claim takes a new folder for a copy of a queue. One that exists is not ours to delete.
func (o *opening) claim(dir string, q *queue.Queue) error {
	if err := folder.Usable(filepath.Dir(dir)); err != nil {
		return fmt.Errorf("cannot write in %s (%w)", filepath.Dir(dir), err)
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in the way, and may be another server's", dir)
	}
	if err := checkRoom(filepath.Dir(dir), q); err != nil {
		return err
	}
	return o.commit(places{Send: o.Send, Receive: o.Receive, Discard: dir})
}

func checkRoom(dir string, q *queue.Queue) error {
	free, err := q.FreeAt(dir)
	if need := q.Size() + diskReserve; err == nil && free < need {
		return fmt.Errorf("the disk of %s has %d MB free, and needs %d", dir, free>>20, need>>20)
	}
	return err
}
