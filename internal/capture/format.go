package capture

// This file describes the files in a capture's archive. Later versions must keep
// reading them, and may only add to them.

import (
	"encoding/json"
	"time"

	"github.com/taintd/taintd/internal/host/volumes"
)

// formatVersion changes only if an earlier taintd would replay a capture wrongly.
const formatVersion = 1

const (
	manifestFile   = "capture.json"
	configFile     = "config.yaml"
	factsFile      = "facts.json"
	volumesFile    = "volumes.json"
	kernelLogFile  = "dev/kmsg"
	reportFile     = "report.txt"
	jsonReportFile = "report.json"
)

// files has the content of each file of a capture, by its name within the capture.
type files map[string][]byte

type manifest struct {
	Version     int           `json:"version"`
	Root        string        `json:"root"`
	Now         time.Duration `json:"nowNanoseconds"`
	Checks      []string      `json:"checks"`
	NoDiscovery bool          `json:"noDiscovery,omitempty"`

	KernelLogOffset time.Duration `json:"kernelLogOffsetNanoseconds"`
	KernelLogError  *storedError  `json:"kernelLogError,omitempty"`

	Calls []storedCall `json:"calls"`
}

// A storedCall has its answer in Value, or else in the file that File names.
type storedCall struct {
	Kind  string          `json:"kind"`
	Path  string          `json:"path"`
	File  string          `json:"file,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Error *storedError    `json:"error,omitempty"`
}

// A storedVolume has the errors of its Volume apart.
type storedVolume struct {
	volumes.Volume
	Errors map[string]*storedError `json:",omitempty"`
}
