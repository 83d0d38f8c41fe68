package mounts

import (
	"strings"
	"testing"
)

const mountinfo = `26 32 0:24 / /proc rw - proc proc rw
32 2 254:0 / / rw - ext4 /dev/vda rw
40 32 8:1 / /var/lib/kubelet rw shared:1 master:2 - ext4 /dev/sda1 rw
41 32 8:2 / /mnt/a/hidden rw - ext4 /dev/sda2 rw
42 41 8:3 / /mnt/a/hidden/below rw - ext4 /dev/sda3 rw
43 32 8:4 / /mnt/a rw - xfs /dev/sda4 rw
45 44 8:6 / /stack rw - xfs /dev/sda6 rw
44 32 8:5 / /stack rw - xfs /dev/sda5 rw
46 32 0:50 / /my\040data\134 ro - tmpfs  rw,size=4k
47 32 0:51 / /caf` + "\xe9" + ` rw - cifs //h/a\040-\040b rw,unc=\\h\a b
`

func TestFind(t *testing.T) {
	table, err := parse(strings.NewReader(mountinfo), nil)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{
		"/": 32, "/proc/1": 26, "/var/lib": 32, "/var/lib/kubelet": 40, "/var/lib/kubelet/pods": 40, "/var/lib/kubelet2": 32,
		"/mnt/a/hidden": 43, "/mnt/a/hidden/below/x": 43, "/stack/x": 45, `/my data\`: 46, "/caf\xe9": 47,
	} {
		if got, _ := table.Find(path); got.ID != want {
			t.Errorf("%q is on mount %d, want %d", path, got.ID, want)
		}
	}
	if m, _ := table.Find("/caf\xe9"); m.Source != "//h/a - b" || !m.Network() {
		t.Errorf("got %+v", m)
	}
}

func TestAFilterKeepsWhatFindNeeds(t *testing.T) {
	all, _ := parse(strings.NewReader(mountinfo), nil)
	for _, path := range []string{"/", "/var/lib/kubelet/pods", "/mnt/a/hidden/below/x", "/stack/x", `/my data\`} {
		few, err := parse(strings.NewReader(mountinfo), &Filter{Paths: []string{path}, Devices: []string{"0:51"}})
		got, _ := few.Find(path)
		if want, _ := all.Find(path); err != nil || got != want || len(few) > 5 || few[len(few)-1].ID != 47 {
			t.Errorf("%q is on %+v among %+v (%v)", path, got, few, err)
		}
	}
}

func TestALineLongerThanTheBuffer(t *testing.T) {
	options := "ro,lowerdir=" + strings.Repeat("/layer:", 20000)
	table, err := parse(strings.NewReader("9 2 0:9 / /long ro - overlay overlay "+options+"\n"+mountinfo), nil)
	if err != nil || len(table) != 11 || table[0].SuperOptions != options {
		t.Errorf("got %d mounts, %v", len(table), err)
	}
}

func TestMalformed(t *testing.T) {
	for data, want := range map[string]string{
		"":                                      "empty",
		"32 2 254:0 / / rw - ext4 /dev/vda r":   "cut short",
		"32 2 254:0 / / rw ext4 /dev/vda rw\n":  "line 1",
		"a 2 254:0 / / rw - ext4 /dev/vda rw\n": "mount IDs",
	} {
		if _, err := parse(strings.NewReader(data), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", data, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(mountinfo, "/mnt/a/b")
	f.Add("1 1 0:1 / / rw - rootfs rootfs rw\n2 3 0:2 / /a rw - a a a\n3 2 0:3 / /a rw - a a a\n", "/a")
	f.Fuzz(func(t *testing.T, data, path string) {
		table, err := parse(strings.NewReader(data), nil)
		if err == nil && len(table) != strings.Count(data, "\n") {
			t.Errorf("%d mounts from %q", len(table), data)
		}
		if m, found := table.Find(path); found && !strings.HasPrefix(path, m.Point) {
			t.Errorf("%q is on %q", path, m.Point)
		}
	})
}
