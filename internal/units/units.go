// Package units reads and writes the shares, sizes, counts and durations that
// thresholds are made of.
package units

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Kind is the sort of value that a setting takes.
type Kind int

const (
	// Free is a share, a size, or both: "10% and 100Gi".
	Free Kind = iota
	// Share is a percentage.
	Share
	// Size is in bytes.
	Size
	// Count is a whole number.
	Count
	// Duration is a length of time.
	Duration
)

// Example says how to write a value of this kind.
func (k Kind) Example() string {
	return [...]string{
		Free:     `a share or a size, such as 10%, 20Gi or "10% and 100Gi"`,
		Share:    "a share, such as 10%",
		Size:     "a size, such as 20Gi or 20GB",
		Count:    "a count, such as 5",
		Duration: "a duration, such as 30s, 5m or 1h30m",
	}[k]
}

// Value is a threshold. Kind says which of its fields are used.
type Value struct {
	Kind                 Kind
	Percent              float64
	Bytes                uint64
	HasPercent, HasBytes bool
	Count                int64
	Duration             time.Duration
}

// Under reports whether free, out of total, is below every part of v.
func (v Value) Under(free, total uint64) bool {
	if v.HasPercent && Percent(free, total) >= v.Percent {
		return false
	}
	if v.HasBytes && free >= v.Bytes {
		return false
	}
	return v.HasPercent || v.HasBytes
}

// String writes v so that Parse reads it back exactly.
func (v Value) String() string {
	if v.Kind == Count {
		return strconv.FormatInt(v.Count, 10)
	}
	if v.Kind == Duration {
		return FormatDuration(v.Duration)
	}
	var parts []string
	if v.HasPercent {
		parts = append(parts, strconv.FormatFloat(v.Percent, 'f', -1, 64)+"%")
	}
	if v.HasBytes {
		parts = append(parts, exactSize(v.Bytes))
	}
	return strings.Join(parts, " and ")
}

func exactSize(bytes uint64) string {
	for _, unit := range []string{"Pi", "PB", "Ti", "TB", "Gi", "GB", "Mi", "MB", "Ki", "kB"} {
		if factor := uint64(sizeUnits[strings.ToLower(unit)]); bytes > 0 && bytes%factor == 0 {
			return fmt.Sprintf("%d%s", bytes/factor, unit)
		}
	}
	return fmt.Sprintf("%dB", bytes)
}

// Percent returns part as a percentage of total.
func Percent(part, total uint64) float64 { return 100 * float64(part) / float64(total) }

// FormatSize rounds a size for a message: "1.5Gi".
func FormatSize(bytes uint64) string {
	size, unit := float64(bytes), "B"
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if size < 1024 {
			break
		}
		size, unit = size/1024, next
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + unit
}

// FormatDuration writes a duration with no empty units: "5m" for "5m0s".
func FormatDuration(d time.Duration) string {
	s := d.Round(time.Millisecond).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
