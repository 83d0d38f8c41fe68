package volumes

import (
	"slices"

	"github.com/taintd/taintd/internal/host/blockdev"
)

// maxGoneDrives bounds the drives that are remembered after they have left a mount.
const maxGoneDrives = 8

// A Drive is a disk that is beneath a mount, or has been.
type Drive struct {
	// Names has the kernel's name of the disk, and then those of its controller and adapters.
	Names []string
	// Serial is "" if it has never been read.
	Serial string
	// Gone is true if the disk has left.
	Gone bool
}

// identifyDisks fills in the serial numbers of a stack's disks. Each is read once,
// until the cache is emptied on a sign that devices have changed.
func (l *locator) identifyDisks(stack blockdev.Stack) {
	for i, disk := range stack.Disks {
		serial, cached := l.serials[disk.Dir]
		if !cached {
			serial = blockdev.ReadSerial(l.root, disk)
			l.serials[disk.Dir] = serial
		}
		stack.Disks[i].Serial = serial
	}
}

// drivesOf returns the drives of a stack, and then those of the earlier ones that have gone.
func drivesOf(stack blockdev.Stack, earlier []Drive) []Drive {
	var drives []Drive
	for _, disk := range stack.Disks {
		names := append([]string{disk.Name}, stack.Lower[disk.Name]...)
		drives = append(drives, Drive{Names: names, Serial: disk.Serial})
	}
	limit := len(drives) + maxGoneDrives
	for _, old := range earlier {
		sameName := slices.IndexFunc(drives, func(d Drive) bool { return d.Names[0] == old.Names[0] })
		if sameName >= 0 && drives[sameName].Serial == "" {
			// The controller of a dying disk can leave sysfs before the disk does.
			drives[sameName].Serial = old.Serial
		}
		isBack := slices.ContainsFunc(drives, func(d Drive) bool { return d.Serial == old.Serial })
		if sameName < 0 && !isBack && len(drives) < limit {
			old.Gone = true
			drives = append(drives, old)
		}
	}
	return drives
}
