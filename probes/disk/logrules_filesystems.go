package disk

import "github.com/taintd/taintd/internal/host/kmsg"

// ext4Rules follow fs/ext4 and fs/jbd2.
func ext4Rules() []kmsg.Rule {
	const (
		ext4    = `EXT[234]-fs \(` + deviceGroup + `\): `
		warning = `EXT[234]-fs warning \(device ` + deviceGroup + `\): \w+:\d+: `
		// A journal is named after its device and its inode.
		journal = deviceGroup + `-\d+`

		// ext4 reports both failed I/O and damaged metadata as an "error", and says
		// where it happened before it says which:
		//
		//	EXT4-fs error (device sda1): ext4_find_entry:1455: inode #90: comm ls: reading directory lblock 0
		ext4Error = `EXT[234]-fs error \(device ` + deviceGroup + `\)`
		ext4Where = `(?::| in) \w+:\d+: (?:inode #\d+: )?(?:block \d+: )?(?:comm .{0,15}?: )?`

		allocationFailed = `Delayed block allocation failed for inode \d+ at logical offset \d+ with max blocks \d+ with error `
	)
	return []kmsg.Rule{
		// The errors 117 and 74 are the kernel's numbers for corruption and for a bad checksum.
		{Kind: kindCorrupt, Pattern: ext4 + allocationFailed + `(?:117|74)$`},

		// ext4 could not read or write, or has dropped data that it had accepted.
		{Kind: kindFilesystemFailed, Pattern: warning + `(?:I/O error |inode #\d+: lblock \d+: comm .{0,15}: error -5 reading directory block$)`},
		{Kind: kindFilesystemFailed, Pattern: ext4 + `(?:previous I/O error to superblock|I/O error while writing superblock|` +
			allocationFailed + `|failed to convert unwritten extents to written extents)`},
		{Kind: kindFilesystemFailed, Pattern: ext4Error + ext4Where +
			`(?:reading directory lblock|unable to read itable block|[Cc]annot read (?:block|inode) bitmap|IO failure|I/O error|Error while async write back)`},
		{Kind: kindFilesystemFailed, Pattern: ext4Error + ext4Where +
			`(?:IO error syncing |[Ee]rror -5 (?:reading block bitmap|loading buddy information|getting inode) |can't get inode location |` +
			`Error writing to MMP block|error reading MMP data|Couldn't clean up the journal)`},
		// An inode cannot be marked dirty once the disk or the journal has failed. Damage gets a line of its own first.
		{Kind: kindFilesystemFailed, Pattern: ext4Error + ext4Where + `(?:mark_inode_dirty error|mark inode dirty \(error|Failed to mark inode)`},
		{Kind: kindFilesystemFailed, Pattern: `JBD2: (?:Detected IO errors while flushing file data on|` +
			`(?:I/O error|Error -\d+ detected) when updating journal superblock for) ` + journal + `\.?$`},

		{Kind: kindFilesystemHalted, Pattern: ext4Error + ext4Where + `(?:Detected aborted journal|Journal has aborted|Readonly filesystem)`},
		// A deletion that meets an aborted journal gets the error 30. With any other error it leaves damage.
		{Kind: kindFilesystemHalted, Pattern: ext4Error + ext4Where +
			`(?:couldn't truncate inode \d+ \(err -30\)|(?:ensure credits|write access) \(error -30\)|error -30 when attempting revoke)`},
		{Kind: kindFilesystemHalted, Pattern: ext4 + `(?:Remounting filesystem read-only|shut down requested|This should not happen!! Data will be lost)`},
		{Kind: kindFilesystemHalted, Pattern: `Aborting journal on device ` + journal + `\.$`},

		// Any other error means damaged metadata, except for running out of memory or space.
		{Kind: kindHarmless, Pattern: `EXT[234]-fs error \(device [\w.!-]+\) in \w+:\d+: (?:Out of memory|error 28|No space)`},
		{Kind: kindCorrupt, Pattern: ext4Error + `(?::| in) \w+:`},

		// A mount is proof of repair, unless ext4 has just said that there was none.
		{Kind: kindErrorsRecorded, Pattern: ext4 + `error count since last fsck: [1-9]`},
		{Kind: kindUnrepaired, Pattern: ext4 + `warning: mounting fs with errors`},
		{Kind: kindMountedWritable, Pattern: ext4 + `mounted filesystem \S+ r/w `},
		{Kind: kindMounted, Pattern: ext4 + `mounted filesystem `},
		{Kind: kindRemountedWritable, Pattern: ext4 + `re-mounted \S+ r/w`},
	}
}

// xfsRules follow fs/xfs and fs/iomap.
func xfsRules() []kmsg.Rule {
	const xfs = `XFS \(` + deviceGroup + `\): `
	return []kmsg.Rule{
		{Kind: kindRemoved, Pattern: xfs + `Block device removal \(0x`},

		{Kind: kindFilesystemFailed, Pattern: xfs + `(?:metadata I/O error|log I/O error|writeback error on sector|` +
			`page discard on page|Failing async write on buffer)`},
		// Newer kernels log lost writeback in code that several filesystems share.
		{Kind: kindFilesystemFailed, Pattern: deviceGroup + `: writeback error on inode \d+, offset \d`},

		{Kind: kindFilesystemHalted, Pattern: xfs + `(?:(?:Log |Metadata )?I/O Error (?:Detected|\(0x)|Filesystem has been shut down|User initiated shutdown)`},
		{Kind: kindCorrupt, Pattern: xfs + `(?:Corruption (?:detected|of in-memory data|of on-disk metadata|warning: Metadata has LSN)|` +
			`Internal error .+ at line \d|Metadata (?:corruption|CRC error) detected|corrupt (?:dquot ID|dinode) )`},
		{Kind: kindMounted, Pattern: xfs + `(?:Mounting (?:V\d )?Filesystem|Ending (?:clean mount|recovery))`},
	}
}

// btrfsRules follow fs/btrfs.
func btrfsRules() []kmsg.Rule {
	const (
		state = `(?::? state \w+)?`
		btrfs = `BTRFS:? (?:info|warning|error|critical|alert) \(device ` + deviceGroup + state + `\):? (?:scrub: )?`
		// member matches the names that are the same under /dev as in sysfs.
		member = `(?P<device>(?:sd|vd|xvd|nvme|mmcblk|dm-|md|loop)\w+)`
	)
	return []kmsg.Rule{
		// btrfs prints a member's lifetime counts as an error each time that one of
		// them rises. It prints the same words as information at every mount.
		{Kind: kindCopyFailed, Pattern: `BTRFS error \(device [\w.!-]+` + state + `\): bdev /dev/` + member + ` errs: wr \d`},
		{Kind: kindCopyFailed, Pattern: `BTRFS error \(device ` + deviceGroup + state + `\): bdev .+ errs: wr \d`},

		{Kind: kindScrubGaveUp, Pattern: btrfs + `unable to fixup \(regular\) error`},
		{Kind: kindScrubMetadata, Pattern: btrfs + `[\w/]+ error at logical \d+ on dev \S+ (?:physical|sector) \d+: metadata (?:leaf|node) `},

		// One copy of a block is bad. btrfs tries another, if there is one.
		{Kind: kindCopyFailed, Pattern: btrfs + `(?:csum failed root |(?:checksum|csum) error at logical|` +
			`(?:\S+ )?checksum verify failed|(?:parent transid|level) verify failed|bad (?:tree block (?:start|level)|fsid on)|` +
			`tree block \d+ mirror \d+ has bad |lost (?:page|super block) write due to IO error|error writing primary super block)`},

		{Kind: kindFilesystemHalted, Pattern: btrfs + `(?:forced readonly|in \w+:\d+: errno=-5 )`},

		// The metadata has a good checksum and makes no sense.
		{Kind: kindCorrupt, Pattern: btrfs + `(?:corrupt(?:ed)? (?:leaf|node|superblock|chunk tree)|` +
			`(?:block=\d+ )?(?:read|write) time tree block corruption|super block corruption detected|` +
			`in \w+:\d+: errno=-117 |Transaction aborted \(error -117\))`},
		{Kind: kindCorrupt, Pattern: btrfs + `(?:tree (?:first key|level) mismatch detected|invalid tree nritems|bad key order|` +
			`root=\d+ block=\d+, tree root owner mismatch|inode mode mismatch with dir|tree block \d+ owner \d+ already locked|` +
			`unable to find (?:ref byte nr|logical|chunk map for logical) |missing extent item for extent)`},

		{Kind: kindMounted, Pattern: btrfs + `(?:first mount of filesystem|has skinny extents|using \w+ \([\w-]+\) checksum algorithm)`},
	}
}

// zfsRules follow OpenZFS's vdev_disk.c. The types 1 and 2 are reads and writes.
func zfsRules() []kmsg.Rule {
	return []kmsg.Rule{
		{Kind: kindPoolFailed, Pattern: `zio pool=(?P<device>[\w.:-]+) vdev=/\S+ error=\d+ type=[12] offset=\d`},
	}
}
