// Package configtest finds the configuration files that the repository has as
// fixtures, or shows in its manual.
package configtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/config"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")
	topKey    = regexp.MustCompile(`(?m)^(\w+):`)
)

// Fixtures returns the text of each fixture, by its file's name.
func Fixtures(t testing.TB, repository string) map[string]string {
	t.Helper()
	return readAll(t, repository, "internal/config/testdata/*.yaml")
}

// Examples returns each configuration that the manual shows, by its page and number.
// It fails the test if one is not valid.
func Examples(t testing.TB, repository string) map[string]string {
	t.Helper()
	keys := topKeys(t)
	examples := map[string]string{}
	for page, text := range readAll(t, repository, "README.md", "docs/*.md") {
		for i, match := range yamlBlock.FindAllStringSubmatch(text, -1) {
			name := fmt.Sprintf("%s, block %d", page, i+1)
			block := match[1]
			if !isConfiguration(block, keys) {
				continue
			}
			if _, err := config.Parse(name, []byte(block), catalog.Checks()); err != nil {
				t.Fatalf("the manual shows a configuration that is not valid: %v", err)
			}
			examples[name] = block
		}
	}
	if len(examples) == 0 {
		t.Fatal("the manual has no example of a configuration")
	}
	return examples
}

// topKeys returns the keys that a configuration may have at its top.
func topKeys(t testing.TB) map[string]json.RawMessage {
	t.Helper()
	text, err := config.Schema(catalog.Checks())
	if err != nil {
		t.Fatal(err)
	}
	var schema struct{ Properties map[string]json.RawMessage }
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	return schema.Properties
}

// isConfiguration tells a configuration from a manifest or another tool's file, by the keys at its top.
func isConfiguration(block string, known map[string]json.RawMessage) bool {
	matches := topKey.FindAllStringSubmatch(block, -1)
	for _, match := range matches {
		if known[match[1]] == nil {
			return false
		}
	}
	return len(matches) > 0
}

func readAll(t testing.TB, repository string, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no file matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[filepath.Base(path)] = string(data)
		}
	}
	return texts
}
