package kmsg

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

type record struct {
	seq uint64
	// stamp is on the kernel log's own clock.
	stamp time.Duration
	// text is valid only until the next record is read.
	text []byte
}

// parseRecord reads "priority,sequence,microseconds,flags[,more];text":
//
//	3,1207,4990000000,-;I/O error, dev sda, sector 2048
//	6,1208,4990000731,-,caller=T1;EXT4-fs (sda1): mounted filesystem
//
// The facility is not looked at. Only root can write to the log, and operators
// do so to rehearse a fault.
func parseRecord(line []byte) (record, error) {
	header, text, found := bytes.Cut(line, []byte(";"))
	_, header, _ = bytes.Cut(header, []byte(","))
	sequence, header, _ := bytes.Cut(header, []byte(","))
	stamp, _, hasFlags := bytes.Cut(header, []byte(","))
	if found && hasFlags {
		seq, seqErr := strconv.ParseUint(string(sequence), 10, 63)
		micros, stampErr := strconv.ParseUint(string(stamp), 10, 52)
		if seqErr == nil && stampErr == nil {
			return record{seq: seq, stamp: time.Duration(micros) * time.Microsecond, text: text}, nil
		}
	}
	return record{}, fmt.Errorf("%.60q is not a kernel log record", line)
}
