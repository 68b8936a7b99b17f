package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"

	"cdr.example/cdr/catalog"
)

// Explained reports whether an error is none, or already one of those that the stages and people understand.
func Explained(err error) bool {
	_, coded := errors.AsType[*catalog.Error](err)
	_, waiting := errors.AsType[*Waiting](err)
	_, gap := errors.AsType[*Gap](err)
	return err == nil || coded || waiting || gap || errors.Is(err, context.Canceled)
}

// ConnectionLost is one of the answers of NetworkCause.
const ConnectionLost = "the connection was lost"

// NetworkCause describes an error of the network without the addresses that it holds. It is empty for any other.
func NetworkCause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "it does not answer"
	}
	if _, ok := errors.AsType[*net.OpError](err); ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ConnectionLost
	}
	return ""
}

// Mismatch is the structural failure of a table that does not fit its source.
func Mismatch(code catalog.Code, fix, format string, args ...any) error {
	return &Failure{Class: Structural, Err: catalog.Errorf(code, format, args...), Fix: fix}
}
