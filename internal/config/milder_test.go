package config

import (
	"strings"
	"testing"
)

func TestWhichChecksMayBeMilderThanTheDefaults(t *testing.T) {
	for file, want := range map[string]string{
		"{}":                        "",
		"gpu: {expected: 8}":        "",
		"gpu: {nvlinks: 12}":        "gpu.nvlink",
		"gpu: {xids: {79: ignore}}": "gpu.xid",
		"checks: {memory.available: {critical: 1%}}":            "memory.available",
		"disk: {paths: [{path: /data, space: {critical: 1%}}]}": "disk.space",
	} {
		if got := strings.Join(mustParse(t, file).Milder().Checks, " "); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}
