package capture

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/units"
)

// Origin says in one line where and when the capture was made.
func (f Facts) Origin() string {
	if f.Taken.IsZero() {
		return "a capture without " + factsFile
	}
	return text.Plain(fmt.Sprintf("%s, captured at %s by taintd %s", f.Name, f.Taken.Format(time.RFC3339), f.Taintd))
}

// writeTo writes the head of the report that a person reads.
func (f Facts) writeTo(out *bytes.Buffer) {
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(out, "%-9s %s\n", label+":", text.Plain(value))
		}
	}
	line("Host", f.Origin())
	line("Warning", f.Warning)
	line("System", listed(f.OS, labelled("Linux", f.Kernel), f.Architecture, "up "+units.FormatDuration(time.Duration(f.UptimeSeconds)*time.Second)))
	line("Machine", listed(f.Machine, labelled("serial", f.MachineSerial), labelled("BIOS", f.BIOS)))
	if f.CPUs > 0 {
		line("CPU", listed(f.CPU, text.Count(f.CPUs, "thread"), labelled("microcode", f.Microcode)))
	}
	if f.MemoryBytes > 0 {
		line("Memory", listed(units.FormatSize(f.MemoryBytes), "swap "+units.FormatSize(f.SwapBytes)))
	}
	line("NVIDIA", labelled("driver", f.NVIDIADriver))
	for _, gpu := range f.GPUs {
		line("GPU", listed(gpu.Name, gpu.Model, labelled("serial", gpu.Serial), labelled("VBIOS", gpu.Firmware), gpu.UUID))
	}
	for _, disk := range f.Disks {
		line("Disk", listed(disk.Name, disk.Model, labelled("serial", disk.Serial), labelled("firmware", disk.Firmware)))
	}
	out.WriteString("\n")
}

// labelled returns "label value", or nothing if there is no value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// listed joins the items that are not empty.
func listed(items ...string) string {
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ", ")
}
