// Package change helps to notice a change, and to tell another goroutine of it.
package change

// Signal wakes the reader of a channel with a buffer of one, and never blocks. Signals
// that the reader has not seen yet count as one.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// SameError reports whether two errors are both nil, or have the same message.
func SameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
