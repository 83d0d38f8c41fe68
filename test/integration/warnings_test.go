package integration

import (
	"strings"
	"testing"
)

func TestEveryReaderOfAFileWarnsOfADroppedExclamationMark(t *testing.T) {
	const (
		content = "custom:\n- name: a\n  exec: [test, !, -e, /]\n"
		warning = ":3: custom[0].exec: YAML drops an unquoted word"
	)
	h, _, a := setUp(t, content)
	config := file(t, content)
	for _, args := range [][]string{
		{"config", "validate", config},
		{"config", "print", config},
		{"check", "--host-root", h.Root, "--config", config},
	} {
		output, code := taintd(t, args...)
		if code == 64 || strings.Count(output, "warning: "+config+warning) != 1 {
			t.Errorf("%q exits %d, want the file taken with one warning:\n%s", args, code, output)
		}
	}

	a.Start()
	a.AwaitLog(warning)
}
