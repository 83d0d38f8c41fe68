package config

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f.yaml")
		write := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("mode: observe")
		force, reloads := make(chan os.Signal, 1), make(chan Reload, 10)
		go Watch(t.Context(), path, mustParse(t, "mode: observe"), force, reloads)
		expect := func(when string, want ...Mode) {
			t.Helper()
			time.Sleep(10 * time.Second)
			if len(reloads) != len(want) {
				t.Fatalf("%s: %d reloads, want %d", when, len(reloads), len(want))
			}
			for _, mode := range want {
				if r := <-reloads; (r.Err != nil) != (mode == "") || (r.Err == nil && r.Config.Mode != mode) {
					t.Fatalf("%s: got %+v, want %q", when, r, mode)
				}
			}
		}
		expect("unchanged")

		// Each of these moments of an empty file meets a different part of the poll.
		for range 10 {
			write("")
			time.Sleep(300 * time.Millisecond)
			write("mode: observe")
			time.Sleep(2 * time.Second)
		}
		expect("saved in place")

		write("mode: enforce")
		expect("changed", Enforce)
		force <- syscall.SIGHUP
		expect("on SIGHUP", Enforce)
		write("mode: [")
		expect("broken", "")
		write("mode: enforce")
		expect("mended", Enforce)
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		expect("removed", "")
	})
}
