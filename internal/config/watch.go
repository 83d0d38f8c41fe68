package config

import (
	"context"
	"os"
	"time"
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
// it, and on each signal from force. The content decides and events only
// prompt, so that a ConfigMap's swap of symlinks is like any other change.
func Watch(ctx context.Context, path string, loaded *Config, force <-chan os.Signal, reloads chan<- Reload) {
	if info, err := os.Stat(path); path == "" || (err == nil && !info.Mode().IsRegular()) {
		return // a pipe can be read only once
	}
	follow(ctx, newStir(ctx, path), loaded, force, reloads)
}

func follow(ctx context.Context, changes *stir, loaded *Config, force <-chan os.Signal, reloads chan<- Reload) {
	path := changes.path
	snapshot := func() (content string, err error) {
		data, err := read(path)
		if err != nil {
			return "\x00" + err.Error(), err
		}
		return string(data), nil
	}
	var last string
	every := pollEvery
	for first := true; ; first = false {
		forced := changes.await(ctx, every, force)
		if ctx.Err() != nil {
			return
		}
		every = changes.arm()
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
