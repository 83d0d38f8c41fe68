package config_test

import (
	"bytes"
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/testing/configtest"
)

const repository = "../.."

var allChecks = catalog.Checks()

func schemaDocument(t *testing.T) any {
	t.Helper()
	text, err := config.Schema(allChecks)
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

// compileSchema also holds the schema to the rules of its draft.
func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	const address = "https://schema.invalid/config.json"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(address, schemaDocument(t)); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile(address)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

// asHelmReads decodes YAML 1.1, in which yes and off are booleans.
func asHelmReads(t *testing.T, text string) any {
	t.Helper()
	var tree any
	if err := helmyaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return tree
}

func parseError(text string) error {
	_, err := config.Parse("f.yaml", []byte(text), allChecks)
	return err
}

func TestTheSchemaAcceptsValidFiles(t *testing.T) {
	t.Parallel()
	files := configtest.Fixtures(t, repository)
	maps.Copy(files, configtest.Examples(t, repository))
	for _, typed := range []string{
		"", "{}", "null", "mode:\npolicy:\ndisk: {paths: [~]}\nchecks: {disk.space: ~}",
		"budget: ''\ncustom: {}\ngpu: {library: []}",
		"mode: ' OBSERVE '\napiVersion: Taintd.IO/V1",
		"policy: {taintOnWarning: off, evictControlPlane: 'Yes', evictAfter: Never, clearAfter: 1 Hour 30 MINS}",
		"disk: {paths: /data}\ncustom: {name: 7, exec: true}\nchecks: {7: {for: 0}}",
		"disk: {paths: {path: /a, space: {warning: 10 % AND 1.5 GiB, critical: 0}}}",
		"gpu: {expected: '8', xids: {'079': Reboot, 94: {class: reset, count: '+3'}, 13: ~}}",
		"checks: {disk.space: &slow {for: 1m}, disk.inodes: {<<: *slow, evict: on}}",
		"repair: {verify: {name: a, exec: [b, ~, 2], groups: gpu}}",
		"custom: {name: a, exec: b}\nprofiles: {name: p, selector: q, custom: {name: a, for: 1m}}",
		"disk: {paths: /a}\nprofiles: {name: p, selector: q, disk: {paths: /a}}",
	} {
		files[typed] = typed
	}
	files["the defaults"] = config.Default(allChecks).YAML()

	schema := compileSchema(t)
	for name, text := range files {
		if err := parseError(text); err != nil {
			t.Errorf("%s is not valid: %v", name, err)
		}
		if err := schema.Validate(asHelmReads(t, text)); err != nil {
			t.Errorf("%s is refused: %v", name, err)
		}
	}
}

func TestTheSchemaNamesMistakes(t *testing.T) {
	t.Parallel()
	schema := compileSchema(t)
	for typed, words := range map[string]string{
		"polcy: {evictAfter: never}":                                            "'polcy' not allowed",
		"evictAfter: never":                                                     "'evictAfter' not allowed",
		"policy: never":                                                         "want null or object",
		"mode: observ":                                                          "one of 'enforce', 'observe'",
		"policy: {evictAfter: nevr}":                                            "such as 30s, 5m or 1h30m, or never",
		"policy: {clearAfter: 30}":                                              "/policy/clearAfter",
		"policy: {clearAfter: 5 mn}":                                            "a duration",
		"policy: {taintOnWarning: 1}":                                           "one of true, false",
		"budget: {noExecute: 110%}":                                             "a share of the pool",
		"budget: {noExecute: -1}":                                               "/budget/noExecute",
		"budget: {poolLabel: pool=a}":                                           "with no value",
		"taintPrefix: node.kubernetes.io/":                                      "a domain of your own",
		"startupTaint: node.kubernetes.io/not-ready":                            "a domain of your own",
		"startupTaint: example.com/new:NoSchedule":                              "with no effect",
		"checks: {disk.spcae: {}}":                                              "disk.spcae",
		"{checks: {dsik.space: {}}, custom: {name: a, exec: b}}":                "dsik.space",
		"{checks: {disk.spcae: {}}, custom: {name: a, group: gpu, exec: b}}":    "disk.spcae",
		"profiles: {name: a, selector: b, checks: {gpu.xdi: {}}}":               "gpu.xdi",
		"profiles: [{name: a, selector: b, taintPrefix: example.com/}]":         "'taintPrefix' not allowed",
		"profiles: [{name: a, gpu: {expected: 8}}]":                             "missing property 'selector'",
		"custom: [{name: a}]":                                                   "missing property 'exec'",
		"custom: [{name: a, exec: b, file: /c}]":                                "/custom/0/file",
		"custom: [{name: a, exec: b, count: 2}]":                                "/custom/0/count",
		"repair: {reboot: {enabled: 'yes'}}":                                    "missing property 'drain'",
		"repair: {reset: {exec: a}, drain: {enabled: false}}":                   "/repair/drain/enabled",
		"checks: {diskspace: {}}":                                               "diskspace",
		"{checks: {disk.spcae: {}}, custom: {name: a, exec: b}}":                "disk.spcae",
		"{checks: {a: {fro: 1s}}, custom: {name: a, exec: b}}":                  "'fro' not allowed",
		"checks: {disk.space: {warning: 20}}":                                   "/checks/disk.space/warning",
		"checks: {disk.space: {warning: 10% and 5%}}":                           "a share or a size",
		"checks: {disk.errors: {window: 0s}}":                                   "more than 0s",
		"disk: {paths: [data]}":                                                 "an absolute path",
		"disk: {paths: [{maxStatus: warning}]}":                                 "missing property 'path'",
		"gpu: {expected: 1.5}":                                                  "/gpu/expected",
		"gpu: {xids: {xid79: reboot}}":                                          "'xid79' not allowed",
		"gpu: {xids: {79: rebot}}":                                              "'reboot'",
		"custom: [{exec: a}]":                                                   "missing property 'name'",
		"custom: [{name: ~, exec: a}]":                                          "/custom/0/name",
		"custom: [{name: a, exec: check --quiet}]":                              "a list of arguments",
		"custom: [{name: a, exec: [/bin/check --quiet]}]":                       "an item of its own",
		"custom: [{name: a, exec: [./check, --quiet]}]":                         "an absolute path",
		"repair: {reboot: {exec: a}}":                                           "missing property 'enabled'",
		"repair: {verify: {name: a, exec: b, groups: [gpus]}}":                  "one of disk, ",
		"profiles: [{name: a, selector: pool=a zone=b}]":                        "a label selector",
		"profiles: [{name: a, selector: ''}]":                                   "/profiles/0/selector",
		"profiles: [{name: a, selector: b, mode: ~}]":                           "/profiles/0/mode",
		"policy: {clearAfter: 5mé}":                                             "a duration",
		"repair: {quarantine: {strikes: 21}}":                                   "/repair/quarantine/strikes",
		"repair: {drain: {waitFor: 'app: training'}}":                           "a label selector",
		"repair: {verify: [" + strings.Repeat("{name: a, exec: b},", 17) + "]}": "maxItems",
	} {
		if parseError(typed) == nil {
			t.Errorf("%s is valid", typed)
		}
		if err := schema.Validate(asHelmReads(t, typed)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want an error with %q", typed, err, words)
		}
	}
}

// walkSchema calls visit for each object in a schema, with the key that it stands under.
func walkSchema(key string, node any, visit func(key string, object map[string]any)) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			walkSchema(key, item, visit)
		}
	case map[string]any:
		visit(key, node)
		for childKey, child := range node {
			walkSchema(childKey, child, visit)
		}
	}
}

func TestEveryKeyHasADescriptionOfOneLine(t *testing.T) {
	t.Parallel()
	keys := 0
	walkSchema("", schemaDocument(t), func(_ string, object map[string]any) {
		if object["additionalProperties"] != false {
			return
		}
		properties, _ := object["properties"].(map[string]any)
		for name, property := range properties {
			keys++
			description, _ := property.(map[string]any)["description"].(string)
			if description == "" || strings.Contains(description, "\n") {
				t.Errorf("the description of %s is %q", name, description)
			}
		}
	})
	if keys < 100 {
		t.Errorf("only %d keys were found", keys)
	}
}

// Helm reads patterns as Go does, and editors as ECMAScript does.
func TestPatternsKeepToWhatGoAndECMAScriptShare(t *testing.T) {
	t.Parallel()
	sharedEscape := regexp.MustCompile(`\\([.+*?()|\[\]{}^$\\tn]|x[0-9a-f]{2})`)
	var patterns []string
	walkSchema("", schemaDocument(t), func(key string, object map[string]any) {
		if pattern, ok := object["pattern"].(string); ok {
			patterns = append(patterns, pattern)
		}
		if key == "patternProperties" {
			for pattern := range object {
				patterns = append(patterns, pattern)
			}
		}
	})
	if len(patterns) == 0 {
		t.Fatal("the schema has no patterns")
	}
	for _, pattern := range patterns {
		rest := sharedEscape.ReplaceAllString(pattern, "")
		for _, unshared := range []string{`\`, "(?", "[:alpha:", "[[", "[]"} {
			if strings.Contains(rest, unshared) {
				t.Errorf("%s has %s", pattern, unshared)
			}
		}
	}
}

// asEditorsRead decodes YAML 1.2, in which yes and off are strings.
func asEditorsRead(t *testing.T, text string) any {
	t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}
