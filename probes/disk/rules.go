package disk

import "github.com/taintd/taintd/internal/host/kmsg"

// The kinds of kernel line about disks.
const (
	// requestFailed is the block layer's line for one failed request.
	requestFailed = "disk.request"
	reset         = "disk.reset"
	// The layers above tell of the same failure again, often many times.
	bufferFailed     = "disk.buffer"
	filesystemFailed = "disk.filesystem"
	filesystemHalted = "disk.halted"

	corrupt = "disk.corrupt"
	removed = "disk.removed"

	mounted           = "disk.mounted"
	mountedWritable   = "disk.mounted-rw"
	remountedWritable = "disk.remounted-rw"
	rebuilt           = "disk.rebuilt"
	unrepaired        = "disk.unrepaired"

	// harmless lines are matched only to keep them from a later rule.
	harmless = "disk.harmless"
)

// logRules follow the format strings in block/blk-mq.c, fs/buffer.c, fs/ext4,
// fs/jbd2, fs/xfs, fs/btrfs and the nvme, scsi, ata and md drivers.
//
// Each has its fixed words straight after the device. The kernel starts some
// lines with a process's name, of up to 15 characters, so no rule may be
// satisfied by that much followed by anything.
func logRules() []kmsg.Rule {
	const (
		dev   = `(?P<device>[\w.!-]+)`
		ext4  = `EXT[234]-fs \(` + dev + `\): `
		xfs   = `XFS \(` + dev + `\): `
		nvme  = `nvme (?P<device>nvme\d+): `
		scsi  = `(?:sd|scsi) (?P<device>\d+:\d+:\d+:\d+): (?:\[\w+\] )?`
		btrfs = `BTRFS:? (?:info|warning|error|critical) \(device ` + dev + `(?::? state \w+)?\):? `
		// ext4 reports both failed I/O and damaged metadata as "error".
		ext4Error = `EXT[234]-fs error \(device ` + dev + `\)`
		ext4Where = `(?::| in) \w+:\d+: (?:inode #\d+: )?(?:block \d+: )?(?:comm .{0,15}?: )?`
	)
	return []kmsg.Rule{
		// Left out: unsupported operations and retries, which are no damage, and
		// failed discards and zeroing, which the kernel does without.
		{Kind: harmless, Pattern: `(?:\w+: )?[\w/ ]+ error, dev [\w.!-]+, sector \d+ op 0x\w+:\((?:DISCARD|WRITE_ZEROES|WRITE_SAME)\)`},
		{Kind: requestFailed, Pattern: `(?:(?:end_request|blk_update_request|print_req_error): )?` +
			`(?:I/O|timeout|protection|device offline|reservation conflict|recoverable transport|critical (?:medium|target|nexus|space allocation))` +
			` error, dev ` + dev + `, sector \d`},

		{Kind: removed, Pattern: nvme + `(?:Removing after probe failure|Disabling device after reset failure)`},
		{Kind: removed, Pattern: `block ` + dev + `: no available path - failing I/O`},
		{Kind: removed, Pattern: scsi + `(?:Device offlined - not ready|rejecting I/O to (?:offline|dead) device)`},
		{Kind: removed, Pattern: `(?P<device>ata\d+)\.00: (?:disabled|disable device)$`},
		{Kind: removed, Pattern: xfs + `Block device removal \(0x`},

		{Kind: reset, Pattern: nvme + `(?:I/O (?:tag )?\d+ .*QID \d+ timeout, (?:reset|disable) controller|controller is down; will reset|` +
			`frozen state error detected|resetting controller due to persistent internal error|Device not ready; aborting)`},
		{Kind: reset, Pattern: `(?P<device>ata\d+)(?:\.\d+)?: hard resetting link$`},

		{Kind: bufferFailed, Pattern: `Buffer I/O error on dev(?:ice)? ` + dev + `, logical block \d`},

		{Kind: filesystemFailed, Pattern: `EXT[234]-fs warning \(device ` + dev + `\): \w+:\d+: I/O error `},
		{Kind: filesystemFailed, Pattern: ext4 + `(?:previous I/O error to superblock|I/O error while writing superblock)`},
		{Kind: filesystemFailed, Pattern: ext4Error + ext4Where +
			`(?:reading directory lblock|unable to read itable block|[Cc]annot read (?:block|inode) bitmap|IO failure|I/O error|Error while async write back)`},
		{Kind: filesystemFailed, Pattern: xfs + `(?:metadata I/O error|log I/O error)`},
		{Kind: filesystemFailed, Pattern: btrfs + `(?:bdev \S+ errs: wr \d|csum failed root |checksum (?:verify failed|error at logical)|parent transid verify failed)`},

		{Kind: filesystemHalted, Pattern: ext4Error + ext4Where + `(?:Detected aborted journal|Journal has aborted|Readonly filesystem)`},
		{Kind: filesystemHalted, Pattern: ext4 + `(?:Remounting filesystem read-only|shut down requested)`},
		{Kind: filesystemHalted, Pattern: `Aborting journal on device ` + dev + `-\d+\.$`},
		{Kind: filesystemHalted, Pattern: xfs + `(?:(?:Log |Metadata )?I/O Error (?:Detected|\(0x)|Filesystem has been shut down|User initiated shutdown)`},
		{Kind: filesystemHalted, Pattern: btrfs + `forced readonly`},

		// Running out of memory or space is reported as an error, and is no damage.
		{Kind: harmless, Pattern: `EXT[234]-fs error \(device [\w.!-]+\) in \w+:\d+: (?:Out of memory|error 28|No space)`},
		{Kind: corrupt, Pattern: ext4Error + `(?::| in) \w+:`},
		{Kind: corrupt, Pattern: xfs + `(?:Corruption (?:detected|of in-memory data|of on-disk metadata)|Internal error .+ at line \d|Metadata (?:corruption|CRC error) detected)`},
		{Kind: corrupt, Pattern: btrfs + `(?:corrupt (?:leaf|node)|unable to fixup \(regular\) error|in \w+:\d+: errno=-117 )`},

		// A mount is proof of repair, unless ext4 has just said that there was none.
		{Kind: unrepaired, Pattern: ext4 + `warning: mounting fs with errors`},
		{Kind: mountedWritable, Pattern: ext4 + `mounted filesystem \S+ r/w `},
		{Kind: mounted, Pattern: ext4 + `mounted filesystem `},
		{Kind: remountedWritable, Pattern: ext4 + `re-mounted \S+ r/w`},
		{Kind: mounted, Pattern: xfs + `(?:Mounting (?:V\d )?Filesystem|Ending (?:clean mount|recovery))`},
		{Kind: mounted, Pattern: btrfs + `(?:first mount of filesystem|has skinny extents|using \w+ \([\w-]+\) checksum algorithm)`},
		{Kind: rebuilt, Pattern: `md: (?P<device>md\w+): recovery done\.$`},
	}
}

// latest returns the position of the last line of the given kinds about any of
// the devices, or 0.
func latest(log *kmsg.Log, devices []string, kinds ...string) uint64 {
	var position uint64
	for _, device := range devices {
		for _, kind := range kinds {
			position = max(position, log.Series(kind, device).Last())
		}
	}
	return position
}
