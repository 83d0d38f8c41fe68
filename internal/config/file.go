package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/taintd/taintd/internal/check"
)

// maxSize is the most bytes that a configuration file may have.
const maxSize = 1 << 20

// Load reads a file. With no path it returns the defaults. The result has none of
// the file's profiles applied; its ForLabels applies them.
func Load(path string, checks []check.Spec) (*Config, error) {
	if path == "" {
		return Default(checks), nil
	}
	content, err := readFile(context.Background(), readInThisProcess, path)
	if err != nil {
		return nil, err
	}
	return parseFile(path, content, checks)
}

// A Reader returns a file's content. It may cut a large file short, but must
// return more than a configuration may have, so that the file is refused.
type Reader func(ctx context.Context, path string) (string, error)

// readInThisProcess is a Reader. It blocks for as long as the filesystem does.
func readInThisProcess(_ context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	return string(data), err
}

// readFile returns the content of a configuration file, or an error for the operator.
func readFile(ctx context.Context, read Reader, path string) (string, error) {
	content, err := read(ctx, path)
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration: %w", err)
	}
	if len(content) > maxSize {
		return "", fmt.Errorf("%s: larger than 1 MiB, too large for a configuration; is it the right file?", path)
	}
	return content, nil
}

// Parse reads a file's content. The error has a line for each mistake, and
// each line starts with name. The result is only what the file means: unlike
// Load, Parse does not tell a key or a file that is empty from the defaults,
// and gives no warnings.
func Parse(name string, data []byte, checks []check.Spec) (*Config, error) {
	c, err := parseFile(name, string(data), checks)
	if err != nil {
		return nil, err
	}
	c.FromEmptyFile = false
	c.BlankModeLine = 0
	c.Warnings = nil
	return c, nil
}

// parseFile is Parse, and also notes what the file has left empty. A whole file is
// empty if it has no more than spaces, comments, document marks and null.
func parseFile(name, content string, checks []check.Spec) (*Config, error) {
	root, err := parseDocument([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c := Default(checks)
	if root == nil {
		c.FromEmptyFile = true
		return c, nil
	}

	d := &decoder{
		file:         name,
		builtIn:      c.builtIn,
		goodPatterns: map[string]bool{},
	}
	top := field{decoder: d, node: root}
	c.decode(top)
	if len(d.mistakes) > 0 {
		return nil, errors.Join(d.mistakes...)
	}
	c.BlankModeLine = d.blankModeLine
	c.Warnings = strayTagWarnings(top)
	if err := c.readProfiles(top, content, checks); err != nil {
		return nil, err
	}
	return c, nil
}
