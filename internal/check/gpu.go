package check

import "time"

// GPUSettings is the configuration's gpu section.
type GPUSettings struct {
	Library  string
	Expected int
	// Xids and SXids are the operator's rules, by code.
	Xids, SXids map[int]XidRule
}

// An XidClass is what an Xid calls for.
type XidClass string

// The classes.
const (
	XidIgnore  XidClass = "ignore"
	XidWarn    XidClass = "warn"
	XidReset   XidClass = "reset"
	XidReboot  XidClass = "reboot"
	XidReplace XidClass = "replace"
)

// An XidRule gives a class to Count lines within Window. With no Window the
// first line latches.
type XidRule struct {
	Class  XidClass
	Count  int64
	Window time.Duration
}
