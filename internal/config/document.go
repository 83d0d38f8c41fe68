package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/taintd/taintd/internal/yamllimit"
)

// The byte order marks that can start a text file.
const (
	bomUTF8    = "\xef\xbb\xbf"
	bomUTF16LE = "\xff\xfe"
	bomUTF16BE = "\xfe\xff"
)

// syntaxHints has what pasting or an editor can put in a file that YAML refuses.
// The patterns are compiled only after an error, so that a good file costs nothing.
var syntaxHints = []struct {
	pattern string
	hint    string
}{
	{pattern: `(?m)^ *\t`, hint: "is indented with a tab; YAML takes spaces, not tabs"},
	{pattern: "(?m)^ *```", hint: "is a Markdown fence; remove it"},
	{pattern: `\x{a0}`, hint: "has a no-break space; retype it as a plain one"},
}

// parseDocument returns the root of the file's one YAML document. It skips empty
// documents, and returns nil if there is no other.
func parseDocument(data []byte) (*yaml.Node, error) {
	data, err := ToUTF8(data)
	if err != nil {
		return nil, err
	}
	if err := yamllimit.Check(data); err != nil {
		return nil, err
	}

	var root *yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, withSyntaxHint(err, data)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second YAML document starts here; remove the --- before it", document.Content[0].Line)
		}
		root = document.Content[0]
		if bytes.ContainsRune(data, '!') {
			restoreBareTags(root, splitLines(data))
		}
	}
}

// withSyntaxHint adds a likely cause to a syntax error, if the file shows one.
func withSyntaxHint(err error, data []byte) error {
	for _, cause := range syntaxHints {
		match := regexp.MustCompile(cause.pattern).FindIndex(data)
		if match != nil {
			line := 1 + bytes.Count(data[:match[0]], []byte("\n"))
			return fmt.Errorf("%w; line %d %s", err, line, cause.hint)
		}
	}
	return err
}

// ToUTF8 returns the text as UTF-8 with no byte order mark. It takes UTF-8, and
// also UTF-16, which PowerShell writes.
func ToUTF8(data []byte) ([]byte, error) {
	if order, ok := detectUTF16(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil {
			return nil, err
		}
		data = decoded
	}

	number := 0
	for line := range bytes.Lines(data) {
		number++
		hasNUL := bytes.IndexByte(line, 0) >= 0
		if hasNUL || !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is neither UTF-8 nor UTF-16 text; save the file as UTF-8", number)
		}
	}
	return bytes.TrimPrefix(data, []byte(bomUTF8)), nil
}

// detectUTF16 reports whether data is UTF-16, and in which byte order. With no
// byte order mark, the first character tells: in ASCII one of its two bytes is zero.
func detectUTF16(data []byte) (order unicode.Endianness, ok bool) {
	if len(data) < 2 {
		return order, false
	}
	start := string(data[:2])
	if start == bomUTF16LE || (start[0] != 0 && start[1] == 0) {
		return unicode.LittleEndian, true
	}
	if start == bomUTF16BE || (start[0] == 0 && start[1] != 0) {
		return unicode.BigEndian, true
	}
	return order, false
}
