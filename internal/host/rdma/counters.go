package rdma

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A directory of counters that is refused is left alone for firstPause calls. Each further
// refusal doubles that, up to longestPause.
const (
	firstPause   = 10
	longestPause = 320
)

// Counters are some of a port's counters.
type Counters struct {
	// Err says why the port could not be read. The other fields are then empty.
	Err error
	// Values has each counter that the port gives, by the name that was asked for.
	Values map[string]uint64
	// Restricted is true if the port refuses some of the counters.
	Restricted bool
}

// A counterDir is "counters" or "hw_counters" of one port.
type counterDir struct {
	port string
	name string
}

// A pause is a number of calls that leave a refused directory of counters alone.
type pause struct {
	length int
	left   int
}

// Counters returns the named counters of each port, in the same order. A name is a path
// under the port's directory, such as "counters/symbol_error". A counter that a port lacks
// is left out. ctx must be the probe's own, since the child process ends with it.
//
// A port refuses its counters during a reset of its firmware, or for good if it is restricted.
// Its driver logs a line each time, so such a port is asked ever more seldom.
func (r *Reader) Counters(ctx context.Context, ports []Port, names []string) []Counters {
	return readEach(r, ports, Counters{Err: ErrNoAnswer}, func(port Port) Counters {
		return r.readCounters(ctx, port, names)
	})
}

func (r *Reader) readCounters(ctx context.Context, port Port, names []string) Counters {
	counters := Counters{Values: map[string]uint64{}}
	allowed := map[counterDir]bool{}
	for _, name := range names {
		dir := counterDir{port: port.ID(), name: path.Dir(name)}
		if _, asked := allowed[dir]; !asked {
			allowed[dir] = r.takeTurn(dir)
		}
		if !allowed[dir] {
			counters.Restricted = true
			continue
		}

		file := filepath.Join(port.dir(r.root), name)
		text, err := r.read(ctx, file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// Older kernels answer "N/A (no PMA)" in place of the error.
		if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EOPNOTSUPP) || strings.HasPrefix(text, "N/A") {
			r.noteRefusal(dir)
			allowed[dir] = false
			counters.Restricted = true
			continue
		}
		if err != nil {
			return Counters{Err: err}
		}
		value, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return Counters{Err: fmt.Errorf("%s holds %.40q, which is not a number", file, text)}
		}
		counters.Values[name] = value
		r.noteSuccess(dir)
	}
	return counters
}

// takeTurn reports whether this call may read a directory, and counts the call if not.
func (r *Reader) takeTurn(dir counterDir) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.pauses[dir]
	if current.left == 0 {
		return true
	}
	current.left--
	r.pauses[dir] = current
	return false
}

func (r *Reader) noteRefusal(dir counterDir) {
	r.mu.Lock()
	defer r.mu.Unlock()
	length := min(max(2*r.pauses[dir].length, firstPause), longestPause)
	r.pauses[dir] = pause{length: length, left: length}
}

func (r *Reader) noteSuccess(dir counterDir) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pauses, dir)
}
