package config

import (
	"context"
	"os"
	"time"

	"github.com/taintd/taintd/internal/host/boot"
)

const (
	pollEvery = time.Second
	// An editor that writes in place leaves the file empty or half written for a
	// moment, and an empty file is valid. A change counts once it has stood this long.
	settleFor = 500 * time.Millisecond
)

// A Reload is a new configuration, or the reason why the file has none.
type Reload struct {
	Config *Config
	Err    error
}

// Watch sends a Reload whenever the file stops saying what was last loaded from
// it, and on each signal from force. It reads the file and does not wait for
// events, so that a ConfigMap's swap of symlinks is like any other change.
func Watch(ctx context.Context, path string, loaded *Config, force <-chan os.Signal, reloads chan<- Reload) {
	if info, err := os.Stat(path); path == "" || (err == nil && !info.Mode().IsRegular()) {
		return // a pipe can be read only once
	}
	snapshot := func() (content string, err error) {
		data, err := read(path)
		if err != nil {
			return "\x00" + err.Error(), err
		}
		return string(data), nil
	}
	var last string
	for first := true; ; first = false {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-force:
			forced = true
		case <-time.After(boot.Beat(pollEvery)):
		}
		content, err := snapshot()
		if content == last && !first && !forced {
			continue
		}
		for previous := content + "x"; content != previous && ctx.Err() == nil; {
			time.Sleep(settleFor)
			previous = content
			content, err = snapshot()
		}
		if content == last && !first && !forced {
			continue
		}
		last = content
		reload := Reload{Err: err}
		if err == nil {
			reload.Config, reload.Err = Parse(path, []byte(content))
		}
		if first && !forced && reload.Err == nil && reload.Config.YAML() == loaded.YAML() {
			continue
		}
		select {
		case reloads <- reload:
		case <-ctx.Done():
		}
	}
}
