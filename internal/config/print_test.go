package config

import (
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/catalog"
)

func TestThePrintedLayout(t *testing.T) {
	custom, err := os.ReadFile("testdata/v1-custom.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ typed, want string }{
		{"", "apiVersion: taintd.io/v1\nmode: enforce\ntaintPrefix: taintd.io/\nstartupTaint: \"\"\nformerStartupTaints: []\npolicy:\n  clearAfter: 1m\n  evictAfter: 5m\n"},
		{"", "  poolLabel: \"\"\ndisk:\n  discover: true\n  paths: []\ngpu:\n  library: \"\"\n  expected: 0\n  nvlinks: 0\n  xids: {}\n  sxids: {}\nnetwork:\n  rdmaPorts: 0\n  rdmaRate: 0\nchecks:\n"},
		{"", "\ncustom: []\n"},
		{sample(t), "    - path: \"/scratch\"\n      space: {warning: 1Ti, critical: 200GB}\n      inodes: {critical: 1%}\n"},
		{"gpu: {xids: {109: ignore, 92: warn}}", "  xids:\n    92: {class: warn, count: 1, window: 10m}\n    109: ignore\n"},
		{string(custom), "custom:\n  - name: \"ntp\"\n    exec: [\"/usr/local/bin/check-ntp\"]\n    exitCodes: npd\n"},
	} {
		if got := mustParse(t, c.typed).YAML(); !strings.Contains(got, c.want) {
			t.Errorf("want\n%s\nin\n%s", c.want, got)
		}
	}
}

func TestHostileStringsReadBackTheSame(t *testing.T) {
	places := []struct{ file, value string }{
		{"disk: {paths: [%s]}", "/%s/"},
		{"gpu: {library: %s}", "/%s/"},
		{"custom: [{name: a, file: %s}]", "/%s/"},
		{"custom: [{name: a, exec: [b, %s]}]", "%s"},
		{"custom: [{name: a, kernelLog: %s}]", `a\Q%s\E `},
		{"custom: [{name: %s, file: /a}]", "%s"},
		{"custom: [{name: a, file: /a, reason: %s}]", "%s"},
		{"budget: {poolLabel: %s}", "%s"},
		{"repair: {drain: {waitFor: %s}}", "a%s"},
		{"repair: {drain: {enabled: true}, reset: {exec: [a, %s]}}", "%s"},
		{"repair: {verify: [{name: %s, exec: a}]}", "%s"},
	}
	hostile := []string{
		"", "null", "~", "true", "010", "1e3", "<<", "---", "*a", "&a", "!!binary", "a: b", "a #b", "[a, b]", "{a}", `'"\`,
		" a ", "a\t", "a\n", "\r\n", "\x1b[2J", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeffa", "\ufffe", "é", "\U0001f525",
		strings.Repeat("a long  line ", 50),
	}
	for _, place := range places {
		accepted := 0
		for _, text := range hostile {
			typed := fmt.Sprintf(place.file, strconv.QuoteToASCII(fmt.Sprintf(place.value, text)))
			c, err := Parse("f.yaml", []byte(typed), catalog.Checks())
			if err != nil {
				continue
			}
			accepted++
			if !reflect.DeepEqual(mustParse(t, c.YAML()), c) {
				t.Errorf("%s does not read back as it was printed", typed)
			}
		}
		if accepted == 0 {
			t.Errorf("%s took none of the strings", place.file)
		}
	}
}
