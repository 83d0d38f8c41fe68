package nvidia

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/taintd/taintd/internal/child"
	"github.com/taintd/taintd/internal/text"
)

// QueryRole is the name under which Serve must be given to child.Serve.
const QueryRole = "nvml"

// Code is one of NVML's return values.
type Code int

// Lost reports whether the code proves that a GPU cannot be used. Most failures
// prove nothing about the hardware.
func (c Code) Lost() bool {
	return nvml.Return(c) == nvml.ERROR_GPU_IS_LOST || nvml.Return(c) == nvml.ERROR_RESET_REQUIRED
}

func (c Code) String() string {
	meaning, ok := map[nvml.Return]string{
		nvml.ERROR_NO_PERMISSION:           "no permission",
		nvml.ERROR_DRIVER_NOT_LOADED:       "the driver is not loaded",
		nvml.ERROR_LIBRARY_NOT_FOUND:       "the library would not load",
		nvml.ERROR_FUNCTION_NOT_FOUND:      "the library lacks a function",
		nvml.ERROR_GPU_IS_LOST:             "the GPU is lost",
		nvml.ERROR_RESET_REQUIRED:          "the GPU needs a reset",
		nvml.ERROR_LIB_RM_VERSION_MISMATCH: "the library and the driver are of different versions",
	}[nvml.Return(c)]
	if !ok {
		return fmt.Sprintf("NVML error %d", int(c))
	}
	return fmt.Sprintf("%s (NVML error %d)", meaning, int(c))
}

// An Answer is what NVML says. A Code of 0 is success.
type Answer struct {
	Code Code
	GPUs []GPU
}

// A GPU is one device that NVML counts.
type GPU struct {
	Code Code
	// Address is as sysfs writes it, or "" if NVML would not say.
	Address string
	// Persistent is true in persistence mode, which makes a query cheap.
	Persistent bool
}

// Query asks NVML from a process of its own, which is killed when ctx ends.
// NVML can block for ever, ends the process on a missing symbol, cannot be
// unloaded, and blocks resets and upgrades while it is open. Query returns only
// once that process is gone.
func Query(ctx context.Context, library string) (Answer, error) {
	cmd := child.Command(QueryRole, library)
	var out, complaints bytes.Buffer
	// NVML may start nvidia-modprobe, which inherits the pipes.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &complaints, time.Second
	if err := cmd.Start(); err != nil {
		return Answer{}, fmt.Errorf("start the NVML process: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	err := cmd.Wait()
	var answer Answer
	if json.Unmarshal(out.Bytes(), &answer) != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n")
		return Answer{}, fmt.Errorf("the NVML process ended with no answer (%w): %s", errors.Join(ctx.Err(), err), text.Cut(first, 200))
	}
	return answer, nil
}

// Serve is that process. Its one argument is the library.
func Serve(args []string, _ io.Reader, out io.Writer) error {
	if len(args) != 1 {
		return errors.New("the NVML process takes the library's path")
	}
	lib := nvml.New(nvml.WithLibraryPath(args[0]))
	if code := lib.Init(); code != nvml.SUCCESS {
		return json.NewEncoder(out).Encode(Answer{Code: Code(code)})
	}
	defer func() { _ = lib.Shutdown() }() // the process ends either way
	return json.NewEncoder(out).Encode(ask(lib))
}

func ask(lib nvml.Interface) Answer {
	has := func(symbols ...string) bool {
		for _, symbol := range symbols {
			if lib.Extensions().LookupSymbol(symbol) == nil {
				return true
			}
		}
		return false
	}
	if !has("nvmlDeviceGetCount_v2", "nvmlDeviceGetCount") || !has("nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex") {
		return Answer{Code: Code(nvml.ERROR_FUNCTION_NOT_FOUND)}
	}
	count, code := lib.DeviceGetCount()
	if code != nvml.SUCCESS {
		return Answer{Code: Code(code)}
	}
	answer := Answer{GPUs: make([]GPU, count)}
	for i := range answer.GPUs {
		gpu := &answer.GPUs[i]
		device, code := lib.DeviceGetHandleByIndex(i)
		if gpu.Code = Code(code); code != nvml.SUCCESS {
			continue
		}
		if has("nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2", "nvmlDeviceGetPciInfo") {
			if pci, code := device.GetPciInfo(); code == nvml.SUCCESS {
				gpu.Address = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
			} else if Code(code).Lost() {
				gpu.Code = Code(code)
			}
		}
		if has("nvmlDeviceGetPersistenceMode") {
			mode, code := device.GetPersistenceMode()
			if gpu.Persistent = code == nvml.SUCCESS && mode == nvml.FEATURE_ENABLED; Code(code).Lost() {
				gpu.Code = Code(code)
			}
		}
	}
	return answer
}
