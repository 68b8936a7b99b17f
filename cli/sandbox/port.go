package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that kernels give to outgoing connections, so
// that no client takes the port of a server that is down for a restart.
const (
	firstPort = 15000
	portCount = 15000
)

const loopback = "127.0.0.1"

// Port is a loopback TCP port that no other sandbox, in any process, will take.
// The claim is a UDP socket of the same number: it does not hinder a TCP
// listener, and the kernel gives it up when its process dies.
type Port struct {
	number int
	claim  net.PacketConn
}

// ReservePort claims a port on which nothing listens.
func ReservePort() (*Port, error) {
	var err error
	for range 200 {
		port := &Port{number: firstPort + rand.IntN(portCount)}
		if err = port.take(); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("reserve port: %w", err)
}

func (p *Port) take() (err error) {
	if p.claim, err = net.ListenPacket("udp4", p.Addr()); err != nil {
		return err
	}
	// Probe by dialling. A trial listener could live on for a moment in a child
	// that another goroutine forks, and refuse the port to its real owner.
	if conn, err := net.Dial("tcp4", p.Addr()); err == nil {
		return errors.Join(errors.New(p.Addr()+" is in use"), conn.Close(), p.claim.Close())
	}
	return nil
}

// Number is the port's number.
func (p *Port) Number() int { return p.number }

// Addr is "127.0.0.1:port".
func (p *Port) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(p.number)) }

// Close gives up the claim. It does nothing to a nil or closed Port.
func (p *Port) Close() error {
	if p == nil {
		return nil
	}
	if err := p.claim.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("release port: %w", err)
	}
	return nil
}
