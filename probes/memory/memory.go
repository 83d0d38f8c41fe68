// Package memory has the checks on the host's memory.
package memory

import "github.com/taintd/taintd/internal/check"

// Checks describes the memory checks to the agent.
func Checks() []check.Spec {
	return []check.Spec{available(), pressure(), oom(), ecc(), total()}
}
