package steady

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

// resolverVariable is set in the process that inNamespaces starts.
const resolverVariable = "TAINTD_TEST_RESOLVER"

// inNamespaces runs the present test again with a resolver of Go's, in mount and network
// namespaces of its own. So no query can leave the machine.
func inNamespaces(t *testing.T, resolver string) {
	thisTest := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run="+thisTest, "-test.timeout="+bounded.Timeout.String())
	cmd.Env = []string{resolverVariable + "=" + resolver, "GODEBUG=netdns=" + resolver, "TMPDIR=" + t.TempDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	// Root never skips, so neither does CI.
	if cmd.Process == nil && os.Getuid() != 0 {
		t.Skipf("this machine allows no user namespace: %v", err)
	}
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func bringUpLoopback(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	must(t, err)
	request.SetUint16(unix.IFF_UP)
	must(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

func TestBlockedResolverFilesHoldUpNoRequest(t *testing.T) {
	for _, resolver := range []string{"go", "cgo"} {
		t.Run(resolver, func(t *testing.T) {
			t.Parallel()
			if os.Getenv(resolverVariable) == "" {
				inNamespaces(t, resolver)
				return
			}
			bringUpLoopback(t)
			must(t, unix.Mount("tmpfs", "/etc", "tmpfs", 0, ""))
			files := map[string]string{
				"hosts":         "127.0.0.1 api.invalid\n",
				"nsswitch.conf": "hosts: files\n",
				"resolv.conf":   "nameserver 127.0.0.1\n",
			}
			for name, content := range files {
				must(t, os.WriteFile(filepath.Join("/etc", name), []byte(content), 0o600))
			}
			// Each request needs a new connection.
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Connection", "close")
			}))
			defer server.Close()
			config := configFor(server)
			config.Host = strings.Replace(server.URL, "127.0.0.1", "api.invalid", 1)
			config.ServerName = "127.0.0.1"
			client := newClient(t, config)
			wantCode(t, client, config.Host, http.StatusOK)

			for name := range files {
				hosttest.BlockReads(t, filepath.Join("/etc", name))
			}
			if resolver == "go" {
				// This is how long that resolver trusts what it has read.
				time.Sleep(5 * time.Second)
			}
			wantCode(t, client, config.Host, http.StatusOK)
			const requests = 40
			before, _ := runtime.ThreadCreateProfile(nil)
			for range requests {
				wantCode(t, client, config.Host, http.StatusOK)
			}
			if after, _ := runtime.ThreadCreateProfile(nil); after-before > requests/2 {
				t.Errorf("%d threads became %d", before, after)
			}

			// A plain lookup shows that the files do block.
			ctx, cancel := context.WithTimeout(t.Context(), lookupWait)
			defer cancel()
			if _, err := net.DefaultResolver.LookupIPAddr(ctx, "api.invalid"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a plain lookup ended with %v", err)
			}
		})
	}
}

// An addressedConn is a connection that only tells where it was made to.
type addressedConn struct {
	net.Conn
	address string
}

// newTestDialer connects to nothing. 127.0.0.8 refuses, and 127.0.0.9 never answers.
func newTestDialer(lookup func() ([]string, error)) *dialer {
	d := newDialer()
	d.lookupHost = func(context.Context, string) ([]string, error) { return lookup() }
	d.connect = func(ctx context.Context, _, address string) (net.Conn, error) {
		switch address {
		case "127.0.0.8:443":
			return nil, syscall.ECONNREFUSED
		case "127.0.0.9:443":
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return addressedConn{address: address}, nil
	}
	return d
}

func TestTheLastAddressesStandInOnlyWhileLookupsFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer []string
		d := newTestDialer(func() ([]string, error) {
			if answer == nil {
				return nil, errors.New("no such host")
			}
			return answer, nil
		})
		for _, step := range []struct {
			answer []string
			want   string
		}{
			{nil, "no such host"},
			{[]string{"127.0.0.1"}, "127.0.0.1:443"},
			{nil, "127.0.0.1:443"},
			{[]string{"127.0.0.2"}, "127.0.0.2:443"},
			{[]string{"127.0.0.9", "127.0.0.8", "::1"}, "[::1]:443"},
			{[]string{"127.0.0.8", "127.0.0.8"}, "connection refused"},
		} {
			answer = step.answer
			began := time.Now()
			var got string
			if conn, err := d.dial(t.Context(), "tcp", "api.invalid:443"); err != nil {
				got = err.Error()
			} else {
				got = conn.(addressedConn).address
			}
			if got != step.want || time.Since(began) > nextAddressDelay {
				t.Errorf("with %q: got %s after %s, want %s", answer, got, time.Since(began), step.want)
			}
		}
	})
}

func TestAFirstLookupThatHangsIsNamedAndNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookups := make(chan struct{}, 10)
		d := newTestDialer(func() ([]string, error) {
			lookups <- struct{}{}
			<-t.Context().Done()
			return nil, t.Context().Err()
		})
		for range cap(lookups) {
			_, err := d.dial(t.Context(), "tcp", "api.invalid:443")
			if err == nil || !strings.Contains(err.Error(), "lookup api.invalid: no answer") {
				t.Fatalf("got %v", err)
			}
		}
		if len(lookups) != 1 {
			t.Errorf("%d lookups are in flight", len(lookups))
		}
	})
}
