package capture

import (
	"encoding/json"
	"fmt"

	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/units"
)

const (
	// maxArchiveBytes bounds an archive, both as a file and once it is expanded.
	maxArchiveBytes = 64 << 20
	// maxFileBytes bounds each file in it but the kernel log.
	maxFileBytes = 4 << 20
	// maxKernelLogBytes allows for records that grow when they are redacted.
	maxKernelLogBytes = kmsg.MaxSnapshotBytes * 3 / 2
	maxEntries        = 20_000
	maxJSONObjects    = 50_000
	// maxVolumes is far more directories than a configuration can have watched.
	maxVolumes = 1024
)

var errTooLarge = fmt.Errorf("it is, or expands to, more than %s, too large for a capture", units.FormatSize(maxArchiveBytes))

// refuseTooManyGPUs returns an error if NVML's answer has more GPUs than the agent
// would have believed. Each GPU takes a few bytes here, and much work in a replay.
func refuseTooManyGPUs(answers map[intercept.Call]answer) error {
	for call, a := range answers {
		if call.Kind != nvidia.CallKind {
			continue
		}
		var counted struct{ GPUs []struct{} }
		// The replay reports an answer that cannot be decoded.
		_ = json.Unmarshal([]byte(a.text), &counted)
		if len(counted.GPUs) > nvidia.MaxGPUs {
			return fmt.Errorf("it has more than %d GPUs, too many for a capture", nvidia.MaxGPUs)
		}
	}
	return nil
}
