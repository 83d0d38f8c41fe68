// Package gpu has the checks on NVIDIA GPUs.
package gpu

import "github.com/taintd/taintd/internal/check"

// Checks describes the GPU checks to the agent.
func Checks() []check.Spec { return []check.Spec{presence()} }
