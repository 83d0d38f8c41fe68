package config_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/testing/configtest"
	"github.com/taintd/taintd/internal/units"
)

// A place is where one value stands in a valid file.
type place struct {
	// path leads to the value, as in ".disk.paths[0].path".
	path  string
	value any
	// fileWith returns the file with another value there.
	fileWith func(value any) any
}

// placesIn returns p, and every place within its value.
func placesIn(p place) []place {
	places := []place{p}
	switch parent := p.value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			places = append(places, placesIn(place{p.path + "." + key, parent[key], func(value any) any {
				changed := maps.Clone(parent)
				changed[key] = value
				return p.fileWith(changed)
			}})...)
		}
	case []any:
		for i := range parent {
			places = append(places, placesIn(place{fmt.Sprintf("%s[%d]", p.path, i), parent[i], func(value any) any {
				changed := slices.Clone(parent)
				changed[i] = value
				return p.fileWith(changed)
			}})...)
		}
	}
	return places
}

// smallFiles cuts a file into one for each section and each check. A part that
// leans on others keeps those too.
func smallFiles(t *testing.T, text string) []any {
	t.Helper()
	whole, _ := asHelmReads(t, text).(map[string]any)
	var files []any
	for _, key := range slices.Sorted(maps.Keys(whole)) {
		parts := []any{whole[key]}
		if checks, ok := whole[key].(map[string]any); ok && key == "checks" {
			parts = nil
			for _, name := range slices.Sorted(maps.Keys(checks)) {
				parts = append(parts, map[string]any{name: checks[name]})
			}
		}
		for _, part := range parts {
			file := map[string]any{key: part}
			for _, other := range []string{"custom", "budget", "disk", "gpu"} {
				if other != key && parseError(toJSON(t, file)) != nil {
					file[other] = whole[other]
				}
			}
			if parseError(toJSON(t, file)) == nil {
				files = append(files, file)
			}
		}
	}
	return files
}

// allPlaces has each path once. The printed form of a file has every key in it.
func allPlaces(t *testing.T) []place {
	t.Helper()
	texts := configtest.Fixtures(t, repository)
	maps.Copy(texts, configtest.Examples(t, repository))
	var places []place
	seen := map[string]bool{}
	// The seed comes first, so that its profiles are the ones that are changed.
	for _, name := range slices.Insert(slices.Sorted(maps.Keys(texts)), 0, "schema-seed.yaml") {
		parsed, err := config.Parse(name, []byte(texts[name]), allChecks)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range slices.Concat(smallFiles(t, texts[name]), smallFiles(t, parsed.YAML())) {
			for _, p := range placesIn(place{"", file, func(value any) any { return value }}) {
				if !seen[p.path] {
					seen[p.path] = true
					places = append(places, p)
				}
			}
		}
	}
	return places
}

// distinctPlaces leaves out each place that is like an earlier one: it is in the
// same part of the file, under the same key, and its value has the same type and unit.
func distinctPlaces(places []place) []place {
	number := regexp.MustCompile(`[0-9.]+`)
	seen := map[string]bool{}
	var distinct []place
	for _, p := range places {
		keys := strings.Split(p.path+".", ".")
		kind := keys[1] + " " + keys[len(keys)-2] + fmt.Sprintf(" %T", p.value)
		if strings.HasPrefix(p.path, ".profiles[0].") {
			kind += keys[2]
		}
		if text, ok := p.value.(string); ok && keys[1] == "checks" {
			kind += text
		}
		kind = number.ReplaceAllString(kind, "")
		if !seen[kind] {
			seen[kind] = true
			distinct = append(distinct, p)
		}
	}
	return distinct
}

func toJSON(t *testing.T, tree any) string {
	t.Helper()
	text, err := json.Marshal(tree)
	if err != nil {
		t.Fatal(err)
	}
	// YAML refuses this space unless it is escaped.
	return strings.ReplaceAll(string(text), "\u0085", `\u0085`)
}

// oddShapes and oddValues are written in YAML.
var oddShapes = []string{`~`, `""`, `" "`, `[]`, `{}`, `[~]`, `[[]]`, `[a, 2, ~]`, `{a: b}`}

var oddValues = []string{
	`true`, `false`, `yes`, `Off`, `"true"`,
	`0`, `1`, `8`, `21`, `-1`, `1.5`, `2147483647`, `2147483648`, `"0"`, `"0.0"`, `"+5"`, `"007"`, `"1 000"`, `"1,000"`,
	`0s`, `5m`, `.5h`, `1.d`, `1h30m`, `2 days`, `never`, `0%`, `100%`, `100.0%`, `99.9%`, `101%`, `20Gi`, `1.5 TB`,
	`10% and 1Gi`, `1Gi and 10%`, `0 and 1kB`, `1kB and 0`, `/`, `/a b`, `a/b`, `a b`, `a`, `a.b`, `a-b_c`, `-a`, `gpu`,
	`example.com/`, `example.com/a`, `k8s.io/a`, `a=b`, `"!a, b in (c)"`, `Ready=False`, `A = true`,
	`startup-taint.cluster-autoscaler.kubernetes.io/a`, `cluster-autoscaler.kubernetes.io/a`,
	`observe`, `enforce`, `warning`, `fatal`, `event`, `none`, `reboot`, `ignore`, `nagios`, `wait`, `repair`,
}

// retype returns a value as another person might have typed it, or mistyped it.
func retype(random *rand.Rand, value any) any {
	if list, ok := value.([]any); ok && len(list) > 0 {
		return list[0]
	}
	if _, isSection := value.(map[string]any); isSection || random.IntN(10) == 0 {
		return []any{value}
	}
	spaces := []rune(" \t\n\v\u0085\u00a0\u2009\u3000")
	strays := []rune("0.%+-a/=İ")
	var typed []rune
	for _, char := range fmt.Sprint(value) {
		switch random.IntN(16) {
		case 0:
			typed = append(typed, spaces[random.IntN(len(spaces))], char)
		case 1:
			typed = append(typed, char, spaces[random.IntN(len(spaces))])
		case 2, 3:
			typed = append(typed, unicode.TurkishCase.ToUpper(char))
		case 4, 5:
			typed = append(typed, unicode.SimpleFold(unicode.SimpleFold(char)))
		case 6:
			typed = append(typed, strays[random.IntN(len(strays))], char)
		default:
			typed = append(typed, char)
		}
	}
	return string(typed)
}

// A comparison counts the files that the parser and the schema have judged.
type comparison struct {
	schema *jsonschema.Schema

	valid   int
	invalid int
	// missed are the invalid files that the schema accepts.
	missed int
}

// judge fails the test if only the schema refuses a file. It reports whether the parser takes it.
func (c *comparison) judge(t *testing.T, file any) (isValid bool) {
	t.Helper()
	text := toJSON(t, file)
	refusal := c.schema.Validate(file)
	if parseError(text) == nil {
		c.valid++
		if refusal != nil {
			t.Errorf("the schema refuses a valid file: %v\n%s", refusal, text)
		}
		return true
	}
	c.invalid++
	if refusal == nil {
		c.missed++
	}
	return false
}

func TestTheSchemaAcceptsAllThatTheParserDoes(t *testing.T) {
	t.Parallel()
	var shapes, values []any
	for _, text := range oddShapes {
		shapes = append(shapes, asEditorsRead(t, text))
	}
	for _, text := range oddValues {
		values = append(values, asEditorsRead(t, text))
	}
	random := rand.New(rand.NewPCG(1, 2))
	c := &comparison{schema: compileSchema(t)}
	for _, p := range distinctPlaces(allPlaces(t)) {
		for _, shape := range shapes {
			c.judge(t, p.fileWith(shape))
		}
		c.judge(t, p.fileWith(retype(random, p.value)))
		if _, isSection := p.value.(map[string]any); isSection {
			continue
		}
		// Many places share a schema, so each gets a sample of the values. A profile costs more, and repeats the rest.
		oneIn := 2
		if strings.HasPrefix(p.path, ".profiles") {
			oneIn = 16
		}
		for _, value := range values {
			if random.IntN(oneIn) != 0 {
				continue
			}
			// A value that fits is the one worth typing in other ways.
			if isValid := c.judge(t, p.fileWith(value)); isValid {
				c.judge(t, p.fileWith(retype(random, value)))
			}
		}
	}
	t.Logf("%d files were valid, and the schema missed %d of %d that were not", c.valid, c.missed, c.invalid)
	if c.valid < 1000 || c.missed > c.invalid/50 {
		t.Error("too few files were valid, or too many mistakes were missed")
	}
}

// Units have the longest patterns, so they get many more spellings than the places above.
func TestTheSchemaAcceptsEverySpellingOfAUnit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	c := &comparison{schema: compileSchema(t)}
	numbers := []string{"0", "1", "007", "1.", ".5", "12.25", "100"}
	fileByUnit := map[string]string{"%": "budget: {noExecute: %q}", "": "gpu: {expected: %q}"}
	for _, unit := range units.TimeUnits() {
		fileByUnit[unit+"1s"] = "policy: {evictAfter: %q}"
	}
	for _, unit := range units.SizeUnits() {
		fileByUnit[unit] = "checks: {disk.space: {warning: %q}}"
		fileByUnit["%and1"+unit] = "checks: {disk.space: {critical: %q}}"
	}
	for _, unit := range slices.Sorted(maps.Keys(fileByUnit)) {
		for _, number := range numbers {
			typed := fmt.Sprint(retype(random, number+unit))
			c.judge(t, asEditorsRead(t, fmt.Sprintf(fileByUnit[unit], typed)))
		}
	}
	if c.valid < 100 {
		t.Errorf("only %d spellings were valid", c.valid)
	}
}

func TestTheSchemaAcceptsEverySelector(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	c := &comparison{schema: compileSchema(t)}
	words := []string{"a", "a", "a.invalid/b", "7", "in", " in ", " notin", "(a, b)", "()", "(", ")", ",", ",", " ", "\t", "=", "==", "!=", "!", "<", ">"}
	for range 4000 {
		selector := []string{"a"}
		for range 1 + random.IntN(5) {
			selector = append(selector, words[random.IntN(len(words))])
		}
		c.judge(t, asEditorsRead(t, fmt.Sprintf("repair: {drain: {waitFor: %q}}", strings.Join(selector, ""))))
	}
	if c.valid < 100 || c.missed > c.invalid/50 {
		t.Errorf("%d selectors were valid, and the schema missed %d of %d that were not", c.valid, c.missed, c.invalid)
	}
}

func TestTheSchemaRefusesEveryMisspeltKey(t *testing.T) {
	t.Parallel()
	schema := compileSchema(t)
	tried := 0
	for _, p := range allPlaces(t) {
		section, _ := p.value.(map[string]any)
		for key, value := range section {
			// A schema cannot compare a name under "checks" with the names under "custom".
			isCheckName := strings.HasSuffix(p.path, ".checks")
			if isCheckName && strings.Contains(toJSON(t, p.fileWith(section)), `"custom"`) {
				continue
			}
			misspelt := maps.Clone(section)
			delete(misspelt, key)
			misspelt[key+"x"] = value
			tried++
			if file := p.fileWith(misspelt); schema.Validate(file) == nil {
				t.Errorf("the schema accepts %s", toJSON(t, file))
			}
		}
	}
	if tried < 100 {
		t.Errorf("only %d keys were tried", tried)
	}
}
