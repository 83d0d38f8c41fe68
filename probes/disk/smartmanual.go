package disk

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

func smartManual() check.Manual {
	return check.Manual{
		Reads: "The JSON of `smartctl --health --attributes --nocheck=standby` (smartmontools 7 or later, on the agent's `PATH`), " +
			"every 10 minutes, for each NVMe, ATA and SCSI disk beneath a watched directory. A sleeping disk is not woken. " +
			"Virtual and network disks, and those with no SMART, are skipped. Without `smartctl` a physical disk is unknown.\n\n" +
			"On an ATA disk, the unreadable sectors are attribute 197, or 198 if a rotating disk lacks that. The reallocated ones are attribute 5, " +
			"and the wear is read from the attributes whose meaning is known. " +
			"On a SAS disk, the unreadable sectors are the pending defects, which need smartmontools 7.4. The reallocated ones are the grown defects.\n\n" +
			"Makers of SSDs count replaced flash in units of their own. So `reallocated` applies to an ATA SSD only once the drive also " +
			"rates that attribute under 90, and never to a SAS SSD.",
		Reasons: []check.Reason{
			{
				Name:   "DiskWorn",
				Status: "warning",
				Remedy: probes.RemedyReplace,
				When:   "an SSD's wear has reached `wear`",
			},
			{
				Name:   "LowSpare",
				Status: "warning",
				Remedy: probes.RemedyReplace,
				When:   "NVMe spare blocks are under the drive's own threshold",
			},
			{
				Name:   "BadSectors",
				Status: "warning",
				Remedy: probes.RemedyReplace,
				When:   "an ATA or SAS disk has reached `unreadable` or `reallocated`",
			},
			{
				Name:   "DiskTemperature",
				Status: "warning",
				Remedy: probes.RemedyNone,
				When:   "an NVMe or SAS drive is outside its temperature range",
			},
			{
				Name:   "DiskWarning",
				Status: "warning",
				Remedy: probes.RemedyNone,
				When:   "a SAS disk gives another warning that predicts no failure, such as a degraded enclosure",
			},
			{
				Name:   "DiskFailing",
				Status: "critical",
				Remedy: probes.RemedyReplace,
				When:   "the drive's health verdict is failed, for any other cause",
			},
		},
		Clears: "After `clearAfter` with a good report, or once the disk is no longer beneath a watched directory. " +
			"An unreadable sector stops counting when it is written again. To keep a disk whose reallocated sectors no longer grow, raise `reallocated`.",
		Action: "Replace the disk. For temperature, check the airflow.",
	}
}
