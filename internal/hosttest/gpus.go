package hosttest

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed testdata/nvml.c
var nvmlSource string

// Library is where Driver puts the stand-in for NVML.
const Library = "/usr/lib64/libnvidia-ml.so.1"

// GPUDir returns the sysfs directory of the GPU with an index.
func GPUDir(i int) string { return fmt.Sprintf("sys/bus/pci/devices/0000:%02x:00.0", 0x10+i) }

// GPUs puts n of them on the bus.
func (h *Host) GPUs(n int) {
	for i := range n {
		h.Write(GPUDir(i)+"/class", "0x030200\n")
		h.Write(GPUDir(i)+"/vendor", "0x10de\n")
	}
}

// Driver compiles the stand-in for NVML, with any further flags.
func (h *Host) Driver(flags ...string) {
	h.Mkdir("usr/lib64")
	cmd := exec.CommandContext(h.t.Context(), cmp.Or(os.Getenv("CC"), "cc"), append(flags, "-shared", "-fPIC",
		`-DSTATE="`+h.Path("nvml-state")+`"`, "-o", h.Path(Library), "-x", "c", "-")...)
	cmd.Stdin = strings.NewReader(nvmlSource)
	if out, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("compile the stand-in for NVML: %v\n%s", err, out)
	}
}

// NVML is what the stand-in answers.
type NVML struct {
	// Init is the result of nvmlInit, or Hang or Crash.
	Init  int
	Count int
	// LastHandle is the result of asking for the last GPU.
	LastHandle int
}

// What nvmlInit can do other than return.
const (
	Hang  = -1
	Crash = -2
)

// Answer sets what the stand-in says from now on.
func (h *Host) Answer(a NVML) {
	h.Write("nvml-state", fmt.Sprintf("%d %d %d\n", a.Init, a.Count, a.LastHandle))
}
