package capture

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/host/smartctl"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/report"
)

// encode turns a capture into the files of its archive.
func (c *Capture) encode() (files, error) {
	stored := files{configFile: c.Config, kernelLogFile: c.log.Records}
	m := manifest{
		Version:         formatVersion,
		Root:            c.root,
		Now:             c.now,
		Checks:          c.checks,
		NoDiscovery:     c.noDiscovery,
		KernelLogOffset: c.log.ClockOffset,
		KernelLogError:  storeError(c.log.Err),
	}
	for _, call := range slices.SortedFunc(maps.Keys(c.answers), compareCalls) {
		m.Calls = append(m.Calls, stored.putAnswer(call, c.answers[call]))
	}

	var table bytes.Buffer
	c.Facts.writeTo(&table)
	err := errors.Join(
		report.WriteTable(&table, c.Report, report.Style{All: true}),
		putJSON(stored, jsonReportFile, c.Report),
		putJSON(stored, manifestFile, m),
		putJSON(stored, factsFile, c.Facts),
		putJSON(stored, volumesFile, storeVolumes(c.volumes)),
	)
	stored[reportFile] = table.Bytes()
	return stored, err
}

func compareCalls(a, b intercept.Call) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
}

// putAnswer gives an answer that a person may want to read a file of its own.
func (f files) putAnswer(call intercept.Call, a answer) storedCall {
	stored := storedCall{Kind: call.Kind, Path: call.Path, Error: storeError(a.err)}
	if a.text == "" && a.err != nil {
		return stored
	}
	content := []byte(a.text)
	switch call.Kind {
	case intercept.KindRead:
		stored.File = strings.TrimPrefix(call.Path, "/")
	case smartctl.KindHealth, smartctl.KindErrors:
		stored.File = path.Join(call.Kind, path.Base(call.Path)+".json")
		content = indentIfJSON(content)
	case nvidia.CallKind:
		stored.File = call.Kind + ".json"
		content = indentIfJSON(content)
	default:
		if json.Valid(content) {
			stored.Value = content
			return stored
		}
		stored.File = path.Join(call.Kind, call.Path) + ".txt"
	}
	f[stored.File] = content
	return stored
}

func indentIfJSON(content []byte) []byte {
	var indented bytes.Buffer
	if json.Indent(&indented, content, "", "  ") != nil {
		return content
	}
	return indented.Bytes()
}

func storeVolumes(watched []volumes.Volume) []storedVolume {
	stored := []storedVolume{}
	for _, v := range watched {
		failures := map[string]*storedError{}
		for name, err := range errorsOf(&v) {
			if *err != nil {
				failures[name] = storeError(*err)
				*err = nil
			}
		}
		stored = append(stored, storedVolume{Volume: v, Errors: failures})
	}
	return stored
}

func putJSON[T any](stored files, name string, value T) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	stored[name] = append(content, '\n')
	return nil
}
