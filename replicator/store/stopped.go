package store

import "cdr.example/cdr/queue"

const stoppedKey = "stopped"

func (s *Store) loadStopped() error {
	value, err := s.Get(stoppedKey)
	s.stopped.Store(value != nil)
	return err
}

// Stopped reports whether STOP REPLICATION is in force. Changed is raised when that changes.
func (s *Store) Stopped() bool { return s.stopped.Load() }

// SetStopped stops or starts replication, and reports whether that was news.
func (s *Store) SetStopped(stopped bool) (changed bool, err error) {
	s.editing.Lock()
	defer s.editing.Unlock()
	if stopped == s.Stopped() {
		return false, nil
	}
	put := queue.Put{Key: stoppedKey}
	if stopped {
		put = queue.JSON(stoppedKey, true)
	}
	if err := s.Write(put); err != nil {
		return false, err
	}
	s.stopped.Store(stopped)
	s.Changed.Raise()
	return true, nil
}
