package catalog

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
)

var update = flag.Bool("update", false, "write docs/checks.md")

func TestReference(t *testing.T) {
	const page = "../../docs/checks.md"
	functions := template.FuncMap{"duration": units.FormatDuration, "anchor": strings.NewReplacer(".", "").Replace}
	source := template.Must(template.New("checks.md.tmpl").Funcs(functions).ParseFiles("testdata/checks.md.tmpl"))
	var want bytes.Buffer
	if err := source.Execute(&want, struct {
		Checks      []check.Spec
		Directories []volumes.Directory
	}{Checks(), volumes.Known()}); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(page, want.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(page); !bytes.Equal(got, want.Bytes()) {
		t.Error("docs/checks.md is out of date; run make docs")
	}
}

func TestEveryCheckIsWhole(t *testing.T) {
	for _, spec := range Checks() {
		if m := spec.Manual; m.Reads == "" || len(m.Reasons) == 0 || m.Clears == "" || m.Action == "" || spec.Every <= 0 {
			t.Errorf("%s lacks a part of its description", spec.Name)
		}
		for _, threshold := range spec.Thresholds {
			if _, err := units.Parse(threshold.Kind, threshold.Default); err != nil {
				t.Errorf("%s.%s: %v", spec.Name, threshold.Key, err)
			}
		}
	}
}
