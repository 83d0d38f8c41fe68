package reset

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/process"

	"github.com/taintd/taintd/internal/host/child"
	"github.com/taintd/taintd/internal/text"
)

const (
	// searchTimeout is how long the search for holders may take. It reads the link of
	// every open file on the host, and that host may be busy.
	searchTimeout = 30 * time.Second
	// maxNameBytes bounds the name of a process, which the process itself chooses.
	maxNameBytes = 24
)

// HoldersRole is the child that lists the processes which have a GPU open. A process
// that is stuck in the driver can block a read of its files in /proc for good.
var HoldersRole = child.Role{Name: "holders", Main: serveHolders}

// describeHolders names the first few processes that have a GPU open, as in
// "nv-hostengine (PID 812), python3 (PID 4711)". It returns "" if it finds none in time.
func describeHolders(ctx context.Context, root string) string {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	search, err := child.Start(ctx, child.Command{Role: HoldersRole, Args: []string{root}})
	if err != nil {
		return ""
	}
	// This ends the reading even if the child outlasts its kill.
	context.AfterFunc(ctx, func() { _ = search.Answers.Close() })

	var holders []string
	lines := bufio.NewScanner(search.Answers)
	for lines.Scan() {
		holders = append(holders, lines.Text())
	}
	go search.Wait()
	return text.Some(holders)
}

// serveHolders is the child's main function. It prints a line for each holder as
// soon as it has found it. The one argument is the host's root directory.
func serveHolders(args []string, _ io.Reader, out io.Writer) error {
	if len(args) != 1 {
		return errors.New("the search for holders takes a host root")
	}
	directories := common.EnvMap{common.HostProcEnvKey: filepath.Join(args[0], "proc")}
	ctx := context.WithValue(context.Background(), common.EnvKey, directories)
	pids, err := process.PidsWithContext(ctx)
	if err != nil {
		return err
	}
	slices.Sort(pids)
	for _, pid := range pids {
		p := &process.Process{Pid: pid}
		// A process that has ended, or that may not be examined, has no files.
		files, _ := p.OpenFilesWithContext(ctx)
		if !slices.ContainsFunc(files, isGPU) {
			continue
		}
		// Without a name, the PID is still of use.
		name, _ := p.NameWithContext(ctx)
		if _, err := fmt.Fprintf(out, "%s (PID %d)\n", text.Cut(text.Plain(name), maxNameBytes), pid); err != nil {
			return err
		}
	}
	return nil
}

// isGPU reports whether a file is the device node of a GPU, such as /dev/nvidia3 or
// /run/nvidia/driver/dev/nvidia3. Any GPU counts, since a program may reset them all.
func isGPU(file process.OpenFilesStat) bool {
	path := strings.TrimSuffix(file.Path, " (deleted)")
	_, number, found := strings.Cut(path, "/dev/nvidia")
	_, err := strconv.ParseUint(number, 10, 8)
	return found && err == nil
}
