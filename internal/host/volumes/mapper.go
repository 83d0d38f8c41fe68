package volumes

import (
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/devmapper"
	"github.com/taintd/taintd/internal/host/fsworker"
)

// A MapperStatus is what device-mapper says of the devices beneath a directory.
type MapperStatus struct {
	// Devices are the device-mapper devices in the stack, such as "dm-3". If there
	// are none, no call is made.
	Devices []string
	// Call is the request for their status.
	Call Call
	// Targets are the arrays and thin pools that the latest successful call found.
	Targets []devmapper.Target
}

// updateMapperDevices starts afresh if the stack has other device-mapper devices than before.
func (d *watchedDir) updateMapperDevices() {
	var devices []string
	for _, name := range d.location.stack.Names {
		if strings.HasPrefix(name, "dm-") {
			devices = append(devices, name)
		}
	}
	if slices.Equal(devices, d.mapperDevices) {
		return
	}
	d.mapperDevices = devices
	d.mapperTargets = nil
	d.mapper = callTracker{}
	d.mapperDue = true
	change.Signal(d.watcher.wakeRounds)
}

func (d *watchedDir) shouldQueryMapper() bool {
	return d.mapperDue && len(d.mapperDevices) > 0 && d.mapper.pending == nil
}

// startMapperQuery records that a query begins, and returns the request that the caller must send.
func (d *watchedDir) startMapperQuery() fsworker.Request {
	d.mapperDue = false
	call := d.mapper.start()
	return fsworker.Request{
		Kind: fsworker.QueryMapper,
		Path: strings.Join(d.mapperDevices, " "),
		Reply: func(answer fsworker.Answer, err error) {
			d.onMapperReply(call, newResult(answer, err, ""))
		},
	}
}

// onMapperReply takes the worker's reply to a query. It locks the Watcher's mutex itself.
func (d *watchedDir) onMapperReply(call *pendingCall, r result) {
	d.watcher.mu.Lock()
	defer d.watcher.mu.Unlock()
	if d.mapper.pending != call {
		return // The call has been abandoned.
	}
	if r.Progress {
		call.onProgress(r.Answer)
		return
	}
	targets := d.mapperTargets
	if r.err == nil {
		targets = devmapper.ParseReport(r.Content)
	}
	targetsChanged := !slices.Equal(targets, d.mapperTargets)
	d.mapperTargets = targets
	callChanged := d.mapper.end(r)
	if callChanged || targetsChanged {
		d.watcher.notify()
	}
}
