package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/catalog"
)

func TestACustomCheckThatLosesAnExclamationMarkKeepsItsMeaningAndWarns(t *testing.T) {
	const check = "custom:\n- name: a\n"
	for _, c := range []struct {
		text string
		// place is empty if there is nothing to warn of.
		place   string
		exec    []string
		pattern string
	}{
		{text: check + "  exec: [test, !, -e, /bad]", place: "3: custom[0].exec", exec: []string{"test", "-e", "/bad"}},
		{text: check + "  exec:\n  - test\n  - !\n  - -e", place: "5: custom[0].exec", exec: []string{"test", "", "-e"}},
		{text: check + "  exec: [sh, -c, &a ! grep x]", place: "3: custom[0].exec", exec: []string{"sh", "-c", "grep x"}},
		{text: check + "  exec: [sh, -c, ! &a grep x]", place: "3: custom[0].exec", exec: []string{"sh", "-c", "grep x"}},
		{text: check + "  kernelLog: ! link down", place: "3: custom[0].kernelLog", pattern: "link down"},
		{text: check + "  kernelLog: !!! link down", place: "3: custom[0].kernelLog", pattern: "link down"},
		{
			text:  check + "  exec: a\nprofiles:\n- {name: p, selector: p, custom: {name: a, exec: [sh, -c, ! b]}}",
			place: "5: profiles[0].custom.exec", exec: []string{"sh", "-c", "b"},
		},
		{text: check + "  exec: [test, '!', -e, &a /bad!, !!str 1] # !", exec: []string{"test", "!", "-e", "/bad!", "1"}},
		{text: check + "  kernelLog: &a # !\n    '! link down'", pattern: "! link down"},
		{text: check + "  exec: a\n  timeout: !\n  interval: ! ~", exec: []string{"a"}},
	} {
		file, err := parseFile("f.yaml", c.text, catalog.Checks())
		if err != nil {
			t.Errorf("%q is refused: %v", c.text, err)
			continue
		}
		got, err := file.ForLabels(map[string]string{"p": ""})
		if err != nil {
			t.Fatal(err)
		}
		if custom := got.Custom[0]; !slices.Equal(custom.Exec, c.exec) || custom.KernelLog != c.pattern {
			t.Errorf("%q gives the command %q and the pattern %q", c.text, custom.Exec, custom.KernelLog)
		}
		if c.place == "" {
			if len(got.Warnings) > 0 {
				t.Errorf("%q gives the warnings %q, want none", c.text, got.Warnings)
			}
			continue
		}
		want := "f.yaml:" + c.place + `: YAML drops an unquoted word that starts with "!"`
		if len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], want) {
			t.Errorf("%q gives the warnings %q, want only %q", c.text, got.Warnings, want)
		}
	}
}
