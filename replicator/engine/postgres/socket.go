package postgres

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// blockingConn is a connection that can be taken out of Go's network poller.
// The poller is woken for every packet, wanted or not, and a walsender sends one
// for each message.
type blockingConn struct {
	net.Conn
	// file is nil until the connection has left the poller.
	file *os.File
	fd   int
	// pile is how long the sender can go on before it has to wait for a read.
	pile time.Duration
}

// How long messages may pile up. A Unix socket holds only some hundred. TCP packs
// those that do not fit the receiver's window into full segments, at a fraction
// of the cost of a packet each, and on loopback a narrow window costs nothing else.
const (
	unixPile       = 150 * time.Microsecond
	tcpPile        = 10 * time.Millisecond
	loopbackWindow = 32 << 10
	// loopbackSegment must be well below the window, or the sender waits for probes.
	loopbackSegment = 8 << 10
)

func dialBlocking(ctx context.Context, network, address string) (*blockingConn, error) {
	c := &blockingConn{pile: tcpPile}
	if network == "unix" {
		c.pile = unixPile
	}
	dialer := net.Dialer{Control: func(_, address string, raw syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
			return nil
		}
		return raw.Control(func(fd uintptr) {
			// Where these are refused, reading is only slower.
			if unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, loopbackSegment) == nil {
				_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, loopbackWindow)
			}
		})
	}}
	var err error
	c.Conn, err = dialer.DialContext(ctx, network, address)
	return c, err
}

// leavePoller must be called while nothing is using the connection. Deadlines
// have no effect after it.
func (c *blockingConn) leavePoller() error {
	socket, ok := c.Conn.(syscall.Conn)
	if !ok {
		return errors.New("the connection is not a socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { c.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err != nil {
		return err
	}
	err = errors.Join(c.Conn.Close(), unix.SetNonblock(c.fd, false))
	c.file = os.NewFile(uintptr(c.fd), "log")
	return err
}

func (c *blockingConn) Read(p []byte) (int, error) {
	if c.file == nil {
		return c.Conn.Read(p)
	}
	return c.file.Read(p)
}

func (c *blockingConn) Write(p []byte) (int, error) {
	if c.file == nil {
		return c.Conn.Write(p)
	}
	return c.file.Write(p)
}

func (c *blockingConn) Close() error {
	if c.file == nil {
		return c.Conn.Close()
	}
	return c.file.Close()
}

// interrupt makes reads and writes fail, those under way included.
func (c *blockingConn) interrupt() {
	if raw, err := c.file.SyscallConn(); err == nil {
		// It fails only if the connection is already closed.
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
}

// readable reports whether a read would return at once.
func (c *blockingConn) readable() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: unix.POLLIN}}, 0)
	return n > 0
}

// letPileUp sleeps, for less than the millisecond to which an idle Go program rounds its timers up if need be.
func (c *blockingConn) letPileUp() {
	timeout := unix.NsecToTimeval(int64(c.pile))
	_, _ = unix.Select(0, nil, nil, nil, &timeout) // being interrupted does no harm
}
