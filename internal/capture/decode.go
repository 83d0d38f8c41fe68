package capture

import (
	"bytes"
	"encoding/json"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/kmsg"
)

// decode undoes encode. The error says why the files are refused.
func decode(stored files) (*Capture, error) {
	var m manifest
	if err := getJSON(stored, manifestFile, &m); err != nil {
		return nil, err
	}
	if m.Version > formatVersion {
		return nil, fmt.Errorf("it has version %d of the format; replay it with the taintd that made it, or a later one", m.Version)
	}
	if m.Version < 1 || m.Now <= 0 || len(m.Root) > unix.PathMax {
		return nil, fmt.Errorf("%s is not the one that taintd capture writes", manifestFile)
	}
	if !stored.has(configFile) {
		return nil, lacks(configFile)
	}
	if stored.answerBytes(m.Calls) > maxArchiveBytes {
		return nil, errTooLarge
	}

	c := &Capture{
		Config:      stored[configFile],
		root:        m.Root,
		now:         m.Now,
		checks:      m.Checks,
		noDiscovery: m.NoDiscovery,
		answers:     stored.getAnswers(m.Calls),
		log: kmsg.Snapshot{
			Records:     stored[kernelLogFile],
			ClockOffset: m.KernelLogOffset,
			Err:         restoreError(m.KernelLogError),
		},
	}
	if err := refuseTooManyGPUs(c.answers); err != nil {
		return nil, err
	}
	// These two are the first that someone removes before a capture is posted in public.
	if !stored.has(kernelLogFile) {
		c.log.Err = fmt.Errorf("%s was removed from the capture", kernelLogFile)
	}
	if stored.has(factsFile) {
		if err := getJSON(stored, factsFile, &c.Facts); err != nil {
			return nil, err
		}
	}

	var watched []storedVolume
	if err := getJSON(stored, volumesFile, &watched); err != nil {
		return nil, err
	}
	if len(watched) > maxVolumes {
		return nil, fmt.Errorf("it has more than %d watched directories, too many for a capture", maxVolumes)
	}
	for _, v := range watched {
		for name, err := range errorsOf(&v.Volume) {
			*err = restoreError(v.Errors[name])
		}
		c.volumes = append(c.volumes, v.Volume)
	}
	return c, nil
}

func (f files) has(name string) bool {
	_, found := f[name]
	return found
}

// answerBytes counts a file once for each call that names it, since a replay works through it for each.
func (f files) answerBytes(calls []storedCall) int {
	total := 0
	for _, call := range calls {
		total += len(f[call.File])
	}
	return total
}

// getAnswers leaves out a call whose file someone has removed from the archive.
func (f files) getAnswers(calls []storedCall) map[intercept.Call]answer {
	answers := map[intercept.Call]answer{}
	for _, call := range calls {
		a := answer{text: string(call.Value), err: restoreError(call.Error)}
		if call.File != "" {
			content, found := f[call.File]
			if !found {
				continue
			}
			a.text = string(content)
		}
		answers[intercept.Call{Kind: call.Kind, Path: call.Path}] = a
	}
	return answers
}

func getJSON[T any](stored files, name string, value *T) error {
	content, found := stored[name]
	if !found {
		return lacks(name)
	}
	// A few bytes of JSON can stand for a large struct, so the size of the file is no bound.
	if bytes.Count(content, []byte("{")) > maxJSONObjects {
		return fmt.Errorf("%s has more than %d objects, too many for a capture", name, maxJSONObjects)
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

func lacks(name string) error {
	return fmt.Errorf("it has no %s/%s; is it a file that taintd capture wrote?", Directory, name)
}
