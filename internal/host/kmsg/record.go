package kmsg

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

type record struct {
	seq uint64
	// stamp is on the kernel log's own clock.
	stamp time.Duration
	text  string
}

// parseRecord reads "priority,sequence,microseconds,flags[,more];text":
//
//	3,1207,4990000000,-;I/O error, dev sda, sector 2048
//	6,1208,4990000731,-,caller=T1;EXT4-fs (sda1): mounted filesystem
//
// The facility is not looked at. Only root can write to the log, and operators
// do so to rehearse a fault.
func parseRecord(line string) (record, error) {
	header, text, found := strings.Cut(line, ";")
	fields := strings.Split(header, ",")
	if found && len(fields) >= 4 {
		seq, seqErr := strconv.ParseUint(fields[1], 10, 63)
		micros, stampErr := strconv.ParseUint(fields[2], 10, 52)
		if seqErr == nil && stampErr == nil {
			return record{seq: seq, stamp: time.Duration(micros) * time.Microsecond, text: text}, nil
		}
	}
	return record{}, fmt.Errorf("%.60q is not a kernel log record", line)
}
