package binlog

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bufferSize = 256 << 10
	// silence is how long a server may send nothing, not even a sign of life.
	silence = 30 * time.Second
	// longestBusy bounds the time between two calls of idle, when a server never pauses.
	longestBusy = 250 * time.Millisecond
)

// socket is a connection that says when it is about to wait.
type socket struct {
	net.Conn
	raw syscall.RawConn
	// release undoes the tie to the context that closes it.
	release func() bool
	// idle may be nil. Its error ends the reading.
	idle   func() error
	rested time.Time
	// failure is kept because go-mysql makes text of it.
	failure error
}

func (s *socket) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	if s.Conn, err = (&net.Dialer{Timeout: silence}).DialContext(ctx, network, address); err != nil {
		s.failure = err
		return nil, err
	}
	s.release = context.AfterFunc(ctx, func() { _ = s.Close() }) // the reader gets the error
	if plain, ok := s.Conn.(syscall.Conn); ok {
		s.raw, err = plain.SyscallConn()
	}
	return s, err
}

func (s *socket) Read(buffer []byte) (n int, err error) {
	if s.idle != nil && (!s.ready() || time.Since(s.rested) > longestBusy) {
		err, s.rested = s.idle(), time.Now()
	}
	if err == nil {
		err = s.SetReadDeadline(time.Now().Add(silence))
	}
	if err == nil {
		n, err = s.Conn.Read(buffer)
	}
	if s.failure = err; errors.Is(err, io.EOF) {
		s.failure = io.ErrUnexpectedEOF // io.EOF stands for the end of the log
	}
	return n, err
}

func (s *socket) ready() bool {
	var waiting int
	err := s.raw.Control(func(fd uintptr) {
		waiting, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) // Read reports what is wrong
	})
	return err == nil && waiting > 0
}

// cause returns what made go-mysql fail.
func (s *socket) cause(err error) error {
	if s.failure != nil {
		return s.failure
	}
	return err
}

func (s *socket) shut() {
	if s.Conn != nil {
		s.release()
		_ = s.Close() // nothing is being written
	}
}
