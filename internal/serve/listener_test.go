package serve

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These are the last bytes of loopback addresses. The server listens on the kubelet's.
const (
	kubelet    = 1
	prometheus = 2
	stranger   = 3
)

const getHealth = "GET /healthz HTTP/1.1\r\nHost: node.invalid\r\n\r\n"

// An addressed is the server's end of a pipe, with addresses.
type addressed struct {
	net.Conn
	from byte
}

func (addressed) LocalAddr() net.Addr    { return &net.TCPAddr{IP: net.IP{127, 0, 0, kubelet}} }
func (a addressed) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IP{127, 0, 0, a.from}} }

// serveInMemory starts a server whose queue of new connections is as long as the kernel's.
func serveInMemory(t *testing.T, handler http.Handler) pipes {
	listener := make(pipes, 4096)
	server := Start(listener, handler, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = server.Close() })
	return listener
}

// dial connects, and sends text as soon as the server reads.
func (p pipes) dial(t *testing.T, from byte, text string) net.Conn {
	client, server := net.Pipe()
	t.Cleanup(func() { _ = client.Close() })
	p <- addressed{Conn: server, from: from}
	if text != "" {
		go func() { _, _ = io.WriteString(client, text) }()
	}
	return client
}

func readAnswer(client net.Conn) (code int, body string, err error) {
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

func wantOK(t *testing.T, who string, client net.Conn) {
	t.Helper()
	if code, _, err := readAnswer(client); err != nil || code != http.StatusOK {
		t.Errorf("%s got %d, %v", who, code, err)
	}
}

func countOpen(clients []net.Conn) (open int) {
	for _, client := range clients {
		// A pipe refuses a deadline once either end has closed.
		if client.SetWriteDeadline(time.Time{}) == nil {
			open++
		}
	}
	return open
}

var answersAtOnce = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func TestAFloodIsBoundedAndKeepsNoProbeOut(t *testing.T) {
	for kind, sends := range map[string]string{"idle": "", "slow headers": "GET /metrics HTTP/1.1\r\n", "unread": getHealth} {
		for origin, from := range map[string]byte{"the kubelet's address": kubelet, "another": stranger} {
			t.Run(kind+" from "+origin, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					listener := serveInMemory(t, answersAtOnce)
					var flood []net.Conn
					for range 2000 {
						flood = append(flood, listener.dial(t, from, sends))
					}
					began := time.Now()
					probe := listener.dial(t, kubelet, getHealth)
					for range 2000 {
						flood = append(flood, listener.dial(t, from, sends))
					}
					wantOK(t, "the kubelet", probe)
					if took := time.Since(began); took > 3*time.Second {
						t.Errorf("the probe took %s", took)
					}
					wantOK(t, "Prometheus, after the flood,", listener.dial(t, prometheus, getHealth))
					if open := countOpen(flood); open > maxConnections {
						t.Errorf("%d connections are open", open)
					}
				})
			})
		}
	}
}

func TestARemoteFloodIsRefusedBeforeItCostsAnything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served atomic.Int64
		listener := serveInMemory(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
		for range 2000 {
			listener.dial(t, stranger, getHealth)
		}
		wantOK(t, "Prometheus", listener.dial(t, prometheus, getHealth))
		if n := served.Load(); n > 2*maxConnections {
			t.Errorf("%d requests were served", n)
		}
	})
}

func TestAFloodClosesNoConnectionOfAnotherAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := serveInMemory(t, answersAtOnce)
		slow := listener.dial(t, prometheus, getHealth)
		for range 2000 {
			listener.dial(t, kubelet, "")
		}
		wantOK(t, "the kubelet", listener.dial(t, kubelet, getHealth))
		wantOK(t, "a client that reads only after the flood", slow)
	})
}

func TestABurstOfGoodClientsIsServedInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := serveInMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(4 * minLifetime)
			w.Header().Set("Connection", "close")
		}))
		var clients []net.Conn
		for range 4 * maxConnections {
			clients = append(clients, listener.dial(t, prometheus, getHealth))
		}
		for i, client := range clients {
			wantOK(t, fmt.Sprint("client ", i), client)
		}
	})
}

func TestARequestEndsWithItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inFlight atomic.Int64
		listener := serveInMemory(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			inFlight.Add(1)
			<-r.Context().Done()
			inFlight.Add(-1)
		}))
		// While a body is due, net/http does not watch the connection.
		for range 500 {
			listener.dial(t, kubelet, "GET /metrics HTTP/1.1\r\nHost: node.invalid\r\nContent-Length: 9\r\n\r\n")
		}
		time.Sleep(5 * time.Second)
		if n := inFlight.Load(); n != maxConnections {
			t.Errorf("%d requests are in flight", n)
		}
	})
}

func TestOneConnectionIsSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served atomic.Int64
		listener := serveInMemory(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
		eager := listener.dial(t, stranger, strings.Repeat(getHealth, 1000))
		go func() { _, _ = io.Copy(io.Discard, eager) }()
		time.Sleep(2 * time.Second)
		synctest.Wait()
		if n := served.Load(); n < 2*requestsPerSecond || n > 2*requestsPerSecond+requestBurst {
			t.Errorf("%d requests were served in 2 s", n)
		}

		talkative := listener.dial(t, stranger, "")
		_ = talkative.SetWriteDeadline(time.Now().Add(2 * time.Second))
		sent, _ := io.WriteString(talkative, "GET / HTTP/1.1\r\nHost: node.invalid\r\nContent-Length: 200000\r\n\r\n"+strings.Repeat("x", 200000))
		if sent < readBurstBytes || sent > readBurstBytes+4*readBytesPerSecond {
			t.Errorf("%d bytes were read in 2 s", sent)
		}
	})
}

func TestLargeHeadersAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := serveInMemory(t, answersAtOnce)
		with := func(fields string) net.Conn {
			return listener.dial(t, prometheus, "GET / HTTP/1.1\r\nHost: node.invalid\r\n"+fields+"\r\n")
		}
		wantOK(t, "a client with a long token", with("Authorization: Bearer "+strings.Repeat("x", 3000)+"\r\n"))
		if code, _, _ := readAnswer(with("Cookie: " + strings.Repeat("x", 9000) + "\r\n")); code != http.StatusRequestHeaderFieldsTooLarge {
			t.Errorf("a long field got %d", code)
		}
		var many strings.Builder
		for i := range maxHeaderFields + 1 {
			fmt.Fprintf(&many, "a%d:\r\n", i)
		}
		if code, _, err := readAnswer(with(many.String())); err == nil {
			t.Errorf("many fields got %d", code)
		}
	})
}

func TestAFloodClosesNoConnectionThatAScraperAtItsAddressKeeps(t *testing.T) {
	for _, from := range []byte{kubelet, stranger} {
		synctest.Test(t, func(t *testing.T) {
			listener := serveInMemory(t, answersAtOnce)
			scraper := listener.dial(t, from, getHealth)
			wantOK(t, "the scraper, before the flood,", scraper)
			for range 3 {
				for range 2000 {
					listener.dial(t, from, getHealth)
				}
				time.Sleep(time.Minute)
				go func() { _, _ = io.WriteString(scraper, getHealth) }()
				wantOK(t, "the scraper", scraper)
			}
		})
	}
}
