package disk_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

func TestWritable(t *testing.T) {
	write := func(err error, role volumes.Role) func(*volumes.Volume) {
		return func(v *volumes.Volume) { v.Write.Err, v.Role = failed("create", err), role }
	}
	readOnly := func(options, super string, role volumes.Role, own bool) func(*volumes.Volume) {
		return func(v *volumes.Volume) {
			write(syscall.EROFS, role)(v)
			v.Mount.Options, v.Mount.SuperOptions, v.ReadOnlyView, v.OwnMount = options, super, true, own
		}
	}
	runVolumeCases(t, "disk.writable", map[string]volumeCase{
		"an I/O error":                 {write(syscall.EIO, ""), "", "critical FilesystemFailed"},
		"on the kubelet's disk":        {write(syscall.EIO, volumes.Kubelet), "", "fatal FilesystemFailed"},
		"on the runtime's disk":        {write(syscall.EUCLEAN, volumes.Runtime), "", "fatal FilesystemFailed"},
		"on the log disk":              {write(syscall.EIO, volumes.PodLogs), "", "critical FilesystemFailed"},
		"a full disk":                  {write(syscall.ENOSPC, volumes.Kubelet), "", "ok Healthy"},
		"over quota":                   {write(syscall.EDQUOT, volumes.Kubelet), "", "ok Healthy"},
		"no permission":                {write(syscall.EACCES, volumes.Kubelet), "", "unknown NoPermission"},
		"out of descriptors":           {write(syscall.ENFILE, volumes.Kubelet), "", "unknown Unreadable"},
		"ext4 with no flag to show it": {write(syscall.EROFS, volumes.Kubelet), "", "fatal ReadOnly"},
		"emergency_ro":                 {func(v *volumes.Volume) { v.Mount.SuperOptions = "rw,emergency_ro" }, "", "critical ReadOnly"},
		"errors=remount-ro":            {func(v *volumes.Volume) { v.Mount.SuperOptions = "rw,errors=remount-ro" }, "", "ok Healthy"},
		"stat fails":                   {func(v *volumes.Volume) { v.Stat.Err = failed("stat", syscall.EIO) }, "", "critical FilesystemFailed"},
		"a hang is no eviction":        {func(v *volumes.Volume) { v.Write.Running, v.Role = time.Minute, volumes.Kubelet }, "", "unknown NoAnswer"},
		"ro on the superblock alone":   {readOnly("rw", "ro", "", false), "", "critical ReadOnly"},
		"the kubelet's is ro":          {readOnly("ro", "ro", volumes.Kubelet, false), "", "fatal ReadOnly"},
		"the host binds it ro":         {readOnly("ro", "rw", volumes.Kubelet, false), "", "fatal ReadOnly"},
		"only our view is ro":          {readOnly("rw", "rw", volumes.Kubelet, false), "", "unknown ReadOnlyView"},
		"our container's bind is ro":   {readOnly("ro", "rw", volumes.Kubelet, true), "", "unknown ReadOnlyView"},
		"always ro":                    {readOnly("ro", "ro", "", false), "", "skipped ReadOnlyMount"},
		"declared writable":            {readOnly("ro", "ro", "", false), "disk: {paths: [{path: /data, readOnly: false}]}", "critical ReadOnly"},
		"declared read-only":           {readOnly("rw", "ro", "", false), "disk: {paths: [{path: /data, readOnly: true}]}", "skipped ReadOnlyMount"},
	})
}

func TestWhatAReadOnlyMountWasMeantFor(t *testing.T) {
	const mountedRW = "EXT4-fs (sda1): mounted filesystem 0b5e r/w with ordered data mode. Quota mode: none."
	const mountedRO = "EXT4-fs (sda1): mounted filesystem 0b5e ro with ordered data mode. Quota mode: none."
	for name, c := range map[string]struct {
		fstab, want string
		log         []string
	}{
		"no sign":              {want: "skipped ReadOnlyMount"},
		"rw in fstab":          {fstab: "/dev/sda1 /my\\040data/ ext4 defaults,errors=remount-ro 0 2\n", want: "critical ReadOnly"},
		"ro in fstab":          {fstab: "/dev/sda1 /my\\040data ext4 ro 0 2\n", log: []string{mountedRW}, want: "skipped ReadOnlyMount"},
		"commented out":        {fstab: "#/dev/sda1 /my\\040data ext4 rw 0 2\n", want: "skipped ReadOnlyMount"},
		"mounted rw":           {log: []string{mountedRW}, want: "critical ReadOnly"},
		"mounted rw, later ro": {log: []string{mountedRW, mountedRO}, want: "skipped ReadOnlyMount"},
		"mounted ro, made rw":  {log: []string{mountedRO, "EXT4-fs (sda1): re-mounted 0b5e r/w."}, want: "critical ReadOnly"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t)
			h.SATA('a')
			h.Mount("/my data", "8:1", "ext4", "/dev/sda1", "ro", "ro")
			h.Write("etc/fstab", c.fstab)
			h.Log(c.log...)
			checktest.Want(t, checktest.Run(t, h, "disk: {paths: [/my data]}").Get(t, "disk.writable", "/my data"), c.want)
		})
	}
}

func TestRemembersThatAMountTookWrites(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*hosttest.Host, *volumes.Volume)
		want string
	}{
		"the same mount":       {func(*hosttest.Host, *volumes.Volume) {}, "critical ReadOnly"},
		"the log has wrapped":  {func(h *hosttest.Host, _ *volumes.Volume) { h.Write("dev/kmsg", "") }, "critical ReadOnly"},
		"another mount":        {func(_ *hosttest.Host, v *volumes.Volume) { v.Mount.ID++ }, "skipped ReadOnlyMount"},
		"another with that ID": {func(h *hosttest.Host, _ *volumes.Volume) { h.Log("XFS (sda1): Ending clean mount") }, "skipped ReadOnlyMount"},
		"another boot":         {func(h *hosttest.Host, _ *volumes.Volume) { h.Reboot() }, "skipped ReadOnlyMount"},
	} {
		t.Run(name, func(t *testing.T) {
			h, v := hosttest.New(t), measured()
			probe := func(memo string) probes.Finding {
				b := checktest.NewBench(t, "disk.writable", h, "")
				b.Volumes, b.Memo = []volumes.Volume{v}, memo
				return b.Probe()
			}
			h.Log("XFS (sda1): Ending clean mount")
			memo := probe("").Memo
			if want := `{"writable":{"boot":"11111111-0000-4000-8000-000000000000","id":30,"device":"8:1","logged":1}}`; memo != want {
				t.Errorf("the stored format is now %s", memo)
			}
			v.Mount.Options, v.Mount.SuperOptions = "ro", "ro"
			c.then(h, &v)
			checktest.Want(t, probe(probe(memo).Memo), c.want)
		})
	}
}

func TestADiscoveredDirectoryThatFstabMakesReadOnly(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Mount("/var/lib/containers/storage", "8:160", "ext4", "/dev/sdk", "ro", "ro")
	h.Write("etc/fstab", "/dev/sdk /var/lib/containers/storage ext4 ro 0 0\n")
	if got := checktest.Run(t, h, "").Trouble(); got != "" {
		t.Error(got)
	}
}

func TestAnFstabThatCannotBeReadMakesNoMountAFault(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Mount("/var/lib/containers/storage", "8:160", "ext4", "/dev/sdk", "ro", "ro")
	h.Mkdir("etc/fstab")
	if got := checktest.Run(t, h, "").Trouble(); !strings.Contains(got, "unknown Unreadable") || strings.Contains(got, "ReadOnly") {
		t.Errorf("got %q", got)
	}
}

func TestAnFstabThatCannotBeReadHidesNoSureFault(t *testing.T) {
	for name, c := range map[string]struct{ path, options, config string }{
		"the kubelet's directory": {path: "/var/lib/kubelet", options: "ro"},
		"set by the kernel":       {path: "/var/lib/containers/storage", options: "rw"},
		"configured as writable":  {path: "/data", options: "ro", config: "disk: {paths: [{path: /data, readOnly: false}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			h := hosttest.New(t).Server()
			h.Mount(c.path, "8:160", "ext4", "/dev/sdk", c.options, "ro")
			h.Mkdir("etc/fstab")
			if got := checktest.Run(t, h, c.config).Trouble(); !strings.Contains(got, "ReadOnly") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAnAgentThatCannotWriteTakesBackOnlyWhatItSaw(t *testing.T) {
	for want, fault := range map[string]func(*volumes.Volume){
		"ok Healthy":           func(v *volumes.Volume) { v.Stat.Err = syscall.ESTALE },
		"unknown NoPermission": func(v *volumes.Volume) { v.Write.Err = syscall.EIO },
	} {
		b := checktest.NewBench(t, "disk.writable", hosttest.New(t), "")
		b.Volumes = []volumes.Volume{measured()}
		fault(&b.Volumes[0])
		b.Memo, b.Held = b.Probe().Memo, "FilesystemFailed"
		b.Volumes[0] = measured()
		b.Volumes[0].Write.Err = syscall.EACCES
		checktest.Want(t, b.Probe(), want)
		b.Held = ""
		checktest.Want(t, b.Probe(), "unknown NoPermission")
	}
}

func TestLatency(t *testing.T) {
	runVolumeCases(t, "disk.latency", map[string]volumeCase{
		"slow":                               {func(v *volumes.Volume) { v.Write.Took = 3 * time.Second }, "", "warning SlowWrites"},
		"slow, and not done":                 {func(v *volumes.Volume) { v.Write.Running = 29 * time.Second }, "", "warning SlowWrites"},
		"the first, not done":                {func(v *volumes.Volume) { v.Write = volumes.Call{Running: 29 * time.Second} }, "", "unknown NotReported"},
		"a hung write":                       {func(v *volumes.Volume) { v.Write.Running = 30 * time.Second }, "", "critical Hung"},
		"a hung first statfs":                {func(v *volumes.Volume) { v.Stat = volumes.Call{Running: 30 * time.Second} }, "", "critical Hung"},
		"a write that waits for the worker":  {func(v *volumes.Volume) { v.Write.Delayed = time.Minute }, "", "unknown NoAnswer"},
		"a worker that is slow to start":     {func(v *volumes.Volume) { v.Stat = volumes.Call{Delayed: time.Minute} }, "", "unknown NoAnswer"},
		"hung NFS":                           {func(v *volumes.Volume) { v.Stat.Running, v.Mount.Type = time.Hour, "nfs" }, "", "warning Hung"},
		"a longer limit":                     {func(v *volumes.Volume) { v.Write.Running = time.Minute }, "checks: {disk.latency: {hung: 2m}}", "warning SlowWrites"},
		"no write to time":                   {func(v *volumes.Volume) { v.Write.Err = syscall.EACCES }, "", "ok Healthy"},
		"a first write, with a longer limit": {func(v *volumes.Volume) { v.Write = volumes.Call{Running: time.Minute} }, "checks: {disk.latency: {hung: 2m}}", "unknown NoAnswer"},
		"a hung automount":                   {func(v *volumes.Volume) { v.Stat.Running, v.Mount.Type = time.Hour, "autofs" }, "", "warning Hung"},
	})
}

func TestABusyDiskIsNotSlow(t *testing.T) {
	for perSecond, want := range map[int]string{200 << 20: "ok Healthy", 1 << 20: "warning SlowWrites"} {
		h := hosttest.New(t)
		b := checktest.NewBench(t, "disk.latency", h, "")
		b.Volumes = []volumes.Volume{measured()}
		b.Volumes[0].Write.Took = 5 * time.Second
		for _, sectors := range []int{1000, 1000 + 10*perSecond/512} {
			h.Write("proc/diskstats", fmt.Sprintf("8 0 sda 1 0 0 0 1 0 %d 0 0 0 0\n8 16 sdb 1 0 0 0 1 0 %d 0 0 0 0\n", sectors, 1000*sectors))
			b.Now += 10 * time.Second
			b.Probe()
		}
		checktest.Want(t, b.Probe(), want)
	}
}

func TestAHealthyServer(t *testing.T) {
	h := hosttest.New(t).Server()
	findings := checktest.Run(t, h, "")
	if got := findings.Trouble(); got != "" {
		t.Error(got)
	}
	checktest.Want(t, findings.Get(t, "disk.writable", images), "ok Healthy")
	if left, err := os.ReadDir(h.Path(images)); err != nil || len(left) > 0 {
		t.Errorf("the write left %v (%v)", left, err)
	}
}

func TestBadMountinfoBlindsOnlyTheDiskChecks(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Write("proc/1/mountinfo", "20 1 0:20 / / ro - overlay x ro\n21 20 259:2 / /var/lib/kub")
	findings := checktest.Run(t, h, "")
	checktest.Want(t, findings.Get(t, "disk.writable", kubelet), "unknown MountUnknown", "mountinfo", "cut short")
	checktest.Want(t, findings.Get(t, "disk.raid", ""), "unknown MountUnknown")
	checktest.Want(t, findings.Get(t, "memory.available", "host"), "ok Healthy")
}
