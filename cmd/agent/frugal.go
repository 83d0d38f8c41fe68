package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// beFrugal sizes the Go runtime for a program that mostly sleeps, where the
// environment does not say otherwise.
func beFrugal() {
	// Each processor has caches of its own, and each wake-up sets a second one
	// spinning. A call that blocks gives up the processor, so one is enough.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	// By default the heap grows to 4 MiB before a collection, twice what is live.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	runtime.MemProfileRate = 0
}
