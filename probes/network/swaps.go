package network

import (
	"maps"
	"slices"
)

// followSwaps lets what is remembered follow adapters that have taken each other's PCI
// addresses. Both maps are by ID. present says what is at each ID now, in the terms of
// identify, which says what was there. An empty identity is one that is not known.
func followSwaps[T any](remembered map[string]T, present map[string]string, identify func(T) string) {
	isAtHome := func(id string) bool { return identify(remembered[id]) == present[id] }
	isDisplaced := func(id string) bool {
		return identify(remembered[id]) != "" && present[id] != "" && !isAtHome(id)
	}
	for _, to := range slices.Sorted(maps.Keys(present)) {
		if present[to] == "" || isAtHome(to) {
			continue
		}
		for _, from := range slices.Sorted(maps.Keys(remembered)) {
			// An adapter that is merely gone has not moved to where its twin is.
			hasMoved := !isAtHome(from) && (isDisplaced(from) || isDisplaced(to))
			if hasMoved && identify(remembered[from]) == present[to] {
				exchange(remembered, from, to)
				break
			}
		}
	}
}

// exchange swaps two entries of a map, of which the second may be missing.
func exchange[T any](entries map[string]T, first, second string) {
	other, found := entries[second]
	entries[second] = entries[first]
	delete(entries, first)
	if found {
		entries[first] = other
	}
}
