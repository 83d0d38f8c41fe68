package loopback

import (
	"fmt"
	"syscall"
)

// A Port is a TCP port of 127.0.0.1 that the kernel gives to nobody who asks for
// a free one. A server that names it can listen on it, stop, and listen again.
type Port struct {
	Number int
	socket int
}

// ReservePort binds a socket to a free port, and never listens on it. Linux lets
// a listener share such a port if both set SO_REUSEADDR, as Go's listeners do.
func ReservePort() (*Port, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("reserve a port: %w", err)
	}
	port := &Port{socket: socket}
	if err := port.bind(); err != nil {
		port.Release()
		return nil, fmt.Errorf("reserve a port: %w", err)
	}
	return port, nil
}

func (p *Port) bind() error {
	if err := syscall.SetsockoptInt(p.socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	if err := syscall.Bind(p.socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	bound, err := syscall.Getsockname(p.socket)
	if err != nil {
		return err
	}
	p.Number = bound.(*syscall.SockaddrInet4).Port
	return nil
}

// Address returns the host and the port.
func (p *Port) Address() string {
	return fmt.Sprintf("127.0.0.1:%d", p.Number)
}

// Release ends the reservation. It must be called only once.
func (p *Port) Release() {
	_ = syscall.Close(p.socket)
}
