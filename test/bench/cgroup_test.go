//go:build bench

package bench

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A cgroup is a directory of cgroup v2. It needs no controller to count CPU
// time, to the microsecond and with that of children that are gone.
type cgroup string

func topCgroup(name string) (cgroup, error) {
	table, unread := mounts.Read("/proc/self/mountinfo")
	own, err := os.ReadFile("/proc/self/cgroup")
	if err := errors.Join(unread, err); err != nil {
		return "", err
	}
	i := slices.IndexFunc(table, func(m mounts.Mount) bool { return m.Type == "cgroup2" })
	_, path, found := strings.Cut("\n"+string(own), "\n0::")
	if i < 0 || !found {
		return "", errors.New("CPU time is read from cgroup v2, which is not mounted")
	}
	dir := filepath.Join(table[i].Point, strings.TrimSpace(path), name)
	return cgroup(dir), os.Mkdir(dir, 0o755)
}

func newCgroup(t *testing.T) cgroup {
	dir := filepath.Join(os.Getenv(cgroupVariable), rand.Text())
	rig.Must(t, os.Mkdir(dir, 0o755))
	return cgroup(dir)
}

func (c cgroup) remove() error {
	children, err := os.ReadDir(string(c))
	for _, child := range children {
		if child.IsDir() {
			err = errors.Join(err, os.Remove(filepath.Join(string(c), child.Name())))
		}
	}
	return errors.Join(err, os.Remove(string(c)))
}

// usage is that of the processes in a cgroup, at one moment.
type usage struct {
	at  time.Time
	cpu time.Duration
	// resident is the first process's. tree adds what its children do not share. Both are in MiB.
	resident, tree       float64
	threads, descriptors int
}

func (c cgroup) usage(t *testing.T) usage {
	t.Helper()
	stat, err := os.ReadFile(filepath.Join(string(c), "cpu.stat"))
	rig.Must(t, err)
	var microseconds int64
	_, err = fmt.Sscanf(string(stat), "usage_usec %d", &microseconds)
	rig.Must(t, err)
	u := usage{at: time.Now(), cpu: time.Duration(microseconds) * time.Microsecond}

	members, err := os.ReadFile(filepath.Join(string(c), "cgroup.procs"))
	rig.Must(t, err)
	pids := strings.Fields(string(members))
	for _, word := range pids {
		pid, _ := strconv.Atoi(word) // the kernel wrote it
		p, err := procfs.NewProc(pid)
		if err != nil {
			continue // a child that has just ended
		}
		stat, noStat := p.Stat()
		memory, noMemory := p.ProcSMapsRollup()
		descriptors, noDescriptors := p.FileDescriptorsLen()
		if errors.Join(noStat, noMemory, noDescriptors) != nil {
			continue
		}
		own := float64(memory.PrivateClean+memory.PrivateDirty) / (1 << 20)
		if !slices.Contains(pids, strconv.Itoa(stat.PPID)) {
			own = float64(memory.Rss) / (1 << 20)
			u.resident = max(u.resident, own)
		}
		u.tree, u.threads, u.descriptors = u.tree+own, u.threads+stat.NumThreads, u.descriptors+descriptors
	}
	if u.resident == 0 {
		t.Fatal("the process that is being measured has ended")
	}
	return u
}

// A series is usage over time.
type series []usage

func (s series) millicores() float64 {
	first, last := s[0], s[len(s)-1]
	return 1000 * float64(last.cpu-first.cpu) / float64(last.at.Sub(first.at))
}

func column[Sample, Value any](samples []Sample, of func(Sample) Value) (values []Value) {
	for _, sample := range samples {
		values = append(values, of(sample))
	}
	return values
}

func (s series) peakResident() float64 {
	return slices.Max(column(s, func(u usage) float64 { return u.resident }))
}

func (s series) peakTree() float64 {
	return slices.Max(column(s, func(u usage) float64 { return u.tree }))
}
