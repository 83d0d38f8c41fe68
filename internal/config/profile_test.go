package config

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/catalog"
)

func forLabels(t *testing.T, file *Config, typed string) *Config {
	t.Helper()
	nodeLabels, err := labels.ConvertSelectorToLabelsMap(typed)
	if err != nil {
		t.Fatal(err)
	}
	c, err := file.ForLabels(nodeLabels)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// wantMeaning fails the test unless c means the same as a file with no profiles.
func wantMeaning(t *testing.T, c *Config, plain string) {
	t.Helper()
	got := *c
	got.Profiles = nil
	got.profileSet = nil
	if want := mustParse(t, plain); !reflect.DeepEqual(&got, want) {
		t.Errorf("it differs from %q by: %s", plain, DescribeChanges(want, &got))
	}
}

// withProfiles adds to a file a profile p0, p1 and so on for each set of keys. They all match the label a=b.
func withProfiles(top string, profiles ...string) string {
	var text strings.Builder
	text.WriteString(top + "\nprofiles:\n")
	for i, keys := range profiles {
		fmt.Fprintf(&text, "- {name: p%d, selector: a=b, %s}\n", i, keys)
	}
	return text.String()
}

func TestAProfileIsMergedWithTheKeysAboveIt(t *testing.T) {
	const ntp = "custom: [{name: ntp, exec: [a, b], interval: 1m}, {name: nfs, file: /c}]"
	for name, c := range map[string]struct {
		top      string
		profiles []string
		want     string
	}{
		"sections by key": {
			"gpu: {expected: 4, nvlinks: 12}\npolicy: {clearAfter: 2m}", []string{"gpu: {expected: 8}, mode: observe"},
			"gpu: {expected: 8, nvlinks: 12}\npolicy: {clearAfter: 2m}\nmode: observe",
		},
		"in order": {
			"", []string{"gpu: {expected: 4, nvlinks: 6}", "gpu: {expected: 8}"},
			"gpu: {expected: 8, nvlinks: 6}",
		},
		"a check's keys": {
			"checks: {disk.space: {warning: 20%, for: 1m}}", []string{"checks: {disk.space: {for: 2m}, gpu.xid: {evict: true}}"},
			"checks: {disk.space: {warning: 20%, for: 2m}, gpu.xid: {evict: true}}",
		},
		"custom by name": {
			ntp, []string{"custom: [{name: more, file: /d}, {name: ntp, timeout: 3s}]", "custom: {name: more, enabled: false}"},
			"custom: [{name: ntp, exec: [a, b], interval: 1m, timeout: 3s}, {name: nfs, file: /c}, {name: more, file: /d, enabled: false}]",
		},
		"a program whole": {
			ntp, []string{"custom: [{name: ntp, exec: [c]}]"},
			strings.Replace(ntp, "[a, b]", "[c]", 1),
		},
		"custom over the checks above it": {
			ntp + "\nchecks: {ntp: {mode: observe, for: 1m}}", []string{"custom: [{name: ntp, mode: enforce}]"},
			ntp + "\nchecks: {ntp: {mode: enforce, for: 1m}}",
		},
		"paths by path": {
			"disk: {paths: [/a, {path: /b, space: {warning: 9%, critical: 2%}}, {path: /c, readOnly: true}]}",
			[]string{"disk: {paths: [{path: /a/, maxStatus: warning}, {path: /b, space: {critical: 3%}}, /c, /d]}"},
			"disk: {paths: [{path: /a, maxStatus: warning}, {path: /b, space: {warning: 9%, critical: 3%}}, {path: /c, readOnly: true}, /d]}",
		},
		"Xids by code": {
			"gpu: {xids: {13: warn, 94: reset, 109: {class: reset, count: 2}}}", []string{"gpu: {xids: {094: {count: 3}, 109: ignore}}"},
			"gpu: {xids: {13: warn, 94: {class: reset, count: 3}, 109: ignore}}",
		},
		"verifications whole": {
			"repair: {verify: [{name: a, exec: b}]}", []string{"repair: {verify: [{name: c, exec: d}]}"},
			"repair: {verify: [{name: c, exec: d}]}",
		},
		"the strikes that come with a reset": {
			"repair: {drain: {enabled: true}}", []string{"repair: {reset: {exec: a}}"},
			"repair: {drain: {enabled: true}, reset: {exec: a}, quarantine: {strikes: 3}}",
		},
		"a pool's budget": {
			"budget: {poolLabel: a, noExecute: 1}", []string{"budget: {noSchedule: 2}"},
			"budget: {poolLabel: a, noExecute: 1, noSchedule: 2}",
		},
		"what is empty removes nothing": {
			ntp + "\nbudget: {poolLabel: a}\ndisk: {paths: /a}\ngpu: {expected: 4}",
			[]string{"budget: '', custom: [], disk: {paths: []}, gpu: {expected: }", "checks: {}, gpu: , custom: "},
			ntp + "\nbudget: {poolLabel: a}\ndisk: {paths: /a}\ngpu: {expected: 4}",
		},
		"anchors and merge keys": {
			"checks: {disk.space: &slow {for: 5m, evict: true}, disk.raid: {<<: *slow, enabled: false}}",
			[]string{"checks: {disk.raid: {<<: {for: 1m, mode: observe}, mode: enforce}, gpu.xid: *slow}"},
			"checks: {disk.space: &slow {for: 5m, evict: true}, gpu.xid: *slow, disk.raid: {for: 1m, evict: true, enabled: false, mode: enforce}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			file := mustParse(t, withProfiles(c.top, c.profiles...))
			matched := forLabels(t, file, "a=b")
			wantMeaning(t, matched, c.want)
			// Nothing of a profile stays behind.
			wantMeaning(t, forLabels(t, matched, "a=c"), c.top)
		})
	}
}

func TestAProfileTakesEveryKeyOfTheReleasedFile(t *testing.T) {
	plain := mustParse(t, sample(t))
	printed := strings.NewReplacer("apiVersion", "#", "taintPrefix", "#", "poolLabel", "#", "\n", "\n  ").Replace(plain.YAML())
	top := fmt.Sprintf("taintPrefix: %s\nbudget: {poolLabel: a}\n", plain.TaintPrefix)
	file := mustParse(t, top+"profiles:\n- name: all\n  selector: a\n  "+printed)
	plain.Budget.PoolLabel = "a"
	wantMeaning(t, forLabels(t, file, "a=b"), plain.YAML())
}

func TestAProfileNamesItsOwnGate(t *testing.T) {
	file := mustParse(t, "startupTaint: a.invalid/top\nprofiles: [{name: a, selector: a=b, startupTaint: a.invalid/own}]")
	for labels, want := range map[string]string{"a=b": "a.invalid/own", "a=c": "a.invalid/top"} {
		if got := forLabels(t, file, labels).StartupTaint; got != want {
			t.Errorf("%s has the gate %q, want %q", labels, got, want)
		}
	}
}

func TestSelectorsAreThoseOfKubectl(t *testing.T) {
	file := mustParse(t, `profiles:
- {name: equal, selector: pool=h100}
- {name: other, selector: pool != h100}
- {name: set, selector: "pool in (h100, a100), zone notin (b)"}
- {name: present, selector: nvidia.com/gpu.present}
- {name: absent, selector: "!nvidia.com/gpu.present"}
- {name: number, selector: gpus>4}`)
	for typed, want := range map[string]string{
		"":                                  "other, absent",
		"pool=h100":                         "equal, set, absent",
		"pool=a100,zone=b,gpus=4":           "other, absent",
		"nvidia.com/gpu.present=,gpus=8":    "other, present, number",
		"pool=a100,nvidia.com/gpu.present=": "other, set, present",
	} {
		c := forLabels(t, file, typed)
		if got := c.DescribeProfiles(); got != want {
			t.Errorf("%q gets %s, want %s", typed, got, want)
		}
		if !strings.HasPrefix(c.YAML(), "# Profiles applied: "+want+"\n# Profiles left out: ") {
			t.Errorf("%q prints %.100q", typed, c.YAML())
		}
	}
	if got, want := file.SelectorLabels(), []string{"gpus", "nvidia.com/gpu.present", "pool", "zone"}; !slices.Equal(got, want) {
		t.Errorf("the selectors name %q, want %q", got, want)
	}
}

func TestMistakesInProfiles(t *testing.T) {
	const head = "profiles:\n- name: a\n  selector: pool=a\n  "
	const pools = "budget: {poolLabel: pool}\n"
	for text, want := range map[string]string{
		head + "apiVersion: taintd.io/v1":                                                "f.yaml:4: profiles[0].apiVersion: a profile cannot set this",
		head + "taintPrefix: a.invalid/":                                                 "f.yaml:4: profiles[0].taintPrefix: a profile cannot set this",
		head + "startupTaint: taintd.io/b":                                               "f.yaml:4: profiles[0].startupTaint: \"taintd.io/b\" starts with taintd.io/",
		head + "formerStartupTaints: [k8s.io/b]":                                         "f.yaml:4: profiles[0].formerStartupTaints[0]: \"k8s.io/b\" is a key of Kubernetes",
		head + "profiles: []":                                                            "f.yaml:4: profiles[0].profiles: a profile cannot set this",
		head + "<<: {taintPrefix: a.invalid/}":                                           "f.yaml:4: profiles[0].taintPrefix: a profile cannot set this",
		pools + head + "budget:\n    poolLabel: pool":                                    "f.yaml:6: profiles[0].budget.poolLabel: a profile cannot set this",
		head + "budget: {noSchedule: 1}":                                                 "f.yaml:4: profiles[0].budget: the cluster is one pool",
		pools + head + "budget: 5":                                                       "f.yaml:5: profiles[0].budget: expected a section",
		pools + "profiles:\n- {name: a, selector: 'pool=a,zone=b', budget: {repair: 1}}": "f.yaml:3: profiles[0].budget: the selector may match only a part of a pool",
		pools + "profiles:\n- {name: a, selector: zone=b, budget: {repair: 1}}":          "selects on pool alone",

		"profiles:\n- name: a":                                                "f.yaml:2: profiles[0]: no selector",
		"profiles:\n- name: a\n  selector:":                                   "f.yaml:2: profiles[0]: no selector",
		"profiles:\n- name: a\n  selector: ' '":                               "f.yaml:3: profiles[0].selector: an empty selector would match every Node",
		"profiles:\n- name: a\n  selector: pool in h100":                      `f.yaml:3: profiles[0].selector: "pool in h100" is no selector`,
		"profiles:\n- name: a\n  selector: {pool: a}":                         "f.yaml:3: profiles[0].selector: expected a single value",
		"profiles:\n- name: a\n  selector: !gpu":                              "f.yaml:3: profiles[0].selector: YAML reads !gpu as a tag",
		"profiles:\n- name: a\n  selector: ! gpu":                             "f.yaml:3: profiles[0].selector: YAML reads ! as a tag",
		"profiles:\n- name: a\n  selector: true":                              "true is no selector",
		"profiles:\n- name: a\n  selector: pool=a,pool=b":                     "f.yaml:3: profiles[0].selector: no Node can match this",
		"profiles:\n- {name: a, selector: pool=a,gpu}":                        "f.yaml:2: profiles[0].selector: between { and } a comma ends the selector",
		"profiles:\n- {name: a, selecter: b}":                                 `f.yaml:2: profiles[0].selecter: unknown key; did you mean "selector"?`,
		"profiles:\n- selector: a":                                            "f.yaml:2: profiles[0]: no name",
		"profiles:\n- {name: a b, selector: a}":                               `"a b" cannot be a name`,
		"profiles:\n- a":                                                      "f.yaml:2: profiles[0]: expected a section",
		"profiles:\n  h100: {selector: a}":                                    "f.yaml:2: profiles.h100: unknown key",
		"profils: []":                                                         `did you mean "profiles"?`,
		head + "mode: observe\n- selector: b\n  name: A":                      `f.yaml:6: profiles[1].name: there is a profile named "A" already`,
		head + "gpu: {}\n  gpu: {}":                                           "f.yaml:5: profiles[0].gpu: duplicate key",
		head + "expected: 8":                                                  "f.yaml:4: profiles[0].expected: unknown key; it belongs under gpu",
		head + "mode:":                                                        "f.yaml:4: profiles[0].mode: no value",
		head + "checks: {gpu: {mode: }}":                                      "f.yaml:4: profiles[0].checks.gpu.mode: no value",
		head + "custom: [{name: a, file: /b, mode: }]":                        "f.yaml:4: profiles[0].custom[0].mode: no value",
		head + "gpu: {expcted: 8}":                                            `f.yaml:4: profiles[0].gpu.expcted: unknown key; did you mean "expected"?`,
		head + "custom: [{name: a, timeout: 1s}]":                             "f.yaml:4: profiles[0].custom[0]: nothing to check",
		head + "repair: {reset: {exec: a}}":                                   "f.yaml:4: profiles[0].repair.reset.exec: a reset needs the drain",
		"gpu: {expected: 4}\n" + head + "gpu: 8":                              "f.yaml:5: profiles[0].gpu: expected a section",
		"disk: {paths: /a}\n" + head + "disk: {paths: [/a, /a]}":              "f.yaml:5: profiles[0].disk.paths[1]: /a is listed twice",
		"gpu: {expected: 4}\n" + head + "gpu: {expected: 1, expected: 2}":     "f.yaml:5: profiles[0].gpu.expected: duplicate key",
		"custom: {name: a, file: /b}\n" + head + "custom: {name: a, exec: c}": "f.yaml:5: profiles[0].custom: a check is of one kind",
		"repair: {drain: {enabled: true, waitFor: a}}\n" + head + "repair: {drain: {waitFor: }}": "f.yaml:5: profiles[0].repair.drain.waitFor: no value",
		// A later profile that always matches too does not hide a mistake.
		head + "gpu: {expected: many}\n- {name: b, selector: pool, gpu: {expected: 8}}": "f.yaml:4: profiles[0].gpu.expected: ",
	} {
		_, err := Parse("f.yaml", []byte(text), catalog.Checks())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want only %q", text, err, want)
		}
	}
}

func TestTheMistakesOfAllProfilesAreListed(t *testing.T) {
	_, err := Parse("f.yaml", []byte(withProfiles("", "mode: a", "gpu: {expected: b}", "checks: {c: {}}")), catalog.Checks())
	if err == nil || strings.Count(err.Error(), "f.yaml:") != 3 {
		t.Errorf("got %v", err)
	}
}

// customChecks returns the key "custom" with 11 checks. Two such lists are within the limit, and three are not.
func customChecks(prefix string) string {
	var items []string
	for i := range 11 {
		items = append(items, fmt.Sprintf("{name: %s%d, file: /a}", prefix, i))
	}
	return "custom: [" + strings.Join(items, ", ") + "]"
}

func TestProfilesThatAreNotValidTogether(t *testing.T) {
	for name, c := range map[string]struct {
		top      string
		profiles []string
		want     string
	}{
		"a reset with no drain": {
			"repair: {drain: {enabled: true}}", []string{"repair: {reset: {exec: a}}", "repair: {drain: {enabled: false}}"},
			"f.yaml:3: profiles[0].repair.reset.exec: a reset needs the drain",
		},
		"thresholds": {
			"", []string{"checks: {memory.oom: {warning: 7}}", "checks: {memory.oom: {critical: 6}}"},
			"f.yaml:4: profiles[1].checks.memory.oom: critical (6) would be reached before warning (7)",
		},
		"too many custom checks": {
			"", []string{customChecks("a"), customChecks("b"), customChecks("c")},
			"f.yaml:5: profiles[2].custom[10]: more than 32 custom checks",
		},
		"two kinds": {
			"", []string{"custom: {name: a, file: /a}", "custom: {name: a, exec: b}"},
			"a check is of one kind",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var overlapping strings.Builder
			overlapping.WriteString(c.top + "\nprofiles:\n")
			var apart strings.Builder
			apart.WriteString(overlapping.String())
			var names []string
			for i, keys := range c.profiles {
				fmt.Fprintf(&overlapping, "- {name: p%d, selector: label%[1]d, %s}\n", i, keys)
				fmt.Fprintf(&apart, "- {name: p%d, selector: pool=%[1]d, %s}\n", i, keys)
				names = append(names, fmt.Sprint("p", i))
			}
			mustParse(t, apart.String())
			_, err := Parse("f.yaml", []byte(overlapping.String()), catalog.Checks())
			suffix := "(on a Node whose profiles are " + strings.Join(names, ", ") + ")"
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasSuffix(err.Error(), suffix) {
				t.Errorf("got %v, want %q and %q", err, c.want, suffix)
			}
		})
	}
}

func TestAProfileCanRelyOnOneThatAlwaysComesBeforeIt(t *testing.T) {
	const first = "profiles:\n- {name: gpu, selector: 'pool in (a,b)', custom: {name: dcgm, exec: a}, repair: {drain: {enabled: true}}}\n"
	for _, keys := range []string{"checks: {dcgm: {for: 1m}}", "custom: {name: dcgm, for: 1m}"} {
		file := mustParse(t, first+"- {name: a, selector: pool=a, repair: {reset: {exec: b}}, "+keys+"}")
		wantMeaning(t, forLabels(t, file, "pool=a"), "custom: {name: dcgm, exec: a, for: 1m}\nrepair: {drain: {enabled: true}, reset: {exec: b}}")

		_, err := Parse("f.yaml", []byte(first+"- {name: a, selector: zone=a, "+keys+"}"), catalog.Checks())
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:3: profiles[1].") || !strings.Contains(err.Error(), "the profile gpu defines dcgm") {
			t.Errorf("%s gives %v", keys, err)
		}
	}
}

// independentProfiles returns so many profiles, each with a label of its own.
func independentProfiles(count int) string {
	var text strings.Builder
	text.WriteString("profiles:\n")
	for i := range count {
		fmt.Fprintf(&text, "- {name: p%d, selector: label%[1]d, gpu: {expected: %[1]d}}\n", i)
	}
	return text.String()
}

func TestLimitsOfProfiles(t *testing.T) {
	if !mustParse(t, independentProfiles(10)).AllCombinationsChecked() {
		t.Error("the combinations of 10 profiles are not all checked")
	}
	most := mustParse(t, independentProfiles(maxProfiles))
	if most.AllCombinationsChecked() {
		t.Error("2^64 combinations are said to be checked")
	}
	if c := forLabels(t, most, "label0=,label63="); c.GPU.Expected != 63 || c.DescribeProfiles() != "p0, p63" {
		t.Errorf("%s expect %d GPUs", c.DescribeProfiles(), c.GPU.Expected)
	}

	twoAtOdds := "- {name: a, selector: a, custom: {name: a, file: /a}}\n- {name: b, selector: b, custom: {name: a, exec: b}}"
	for text, want := range map[string]string{
		independentProfiles(maxProfiles + 1):                                   "f.yaml:66: profiles[64]: more than 64 profiles",
		independentProfiles(maxProfiles-1) + "- {name: a, selector: 'a,b'}":    "the selectors name 65 different labels",
		"profiles: {name: a, selector: '" + strings.Repeat("a,", 2048) + "a'}": "a selector has at most 4096 bytes",
		independentProfiles(20) + twoAtOdds:                                    "(on a Node whose profiles are a, b)",
	} {
		if _, err := Parse("f.yaml", []byte(text), catalog.Checks()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestManyLargeProfilesOnTopOfEachOtherAreRefused(t *testing.T) {
	mustParse(t, withProfiles("", slices.Repeat([]string{"gpu: {expected: 8}"}, maxProfiles)...))
	text := withProfiles("", slices.Repeat([]string{customChecks("a")}, maxProfiles)...)
	if _, err := Parse("f.yaml", []byte(text), catalog.Checks()); err == nil || !strings.Contains(err.Error(), "too many large profiles") {
		t.Errorf("got %v", err)
	}
}

func TestLimitsOfAllSelectorsTogether(t *testing.T) {
	eachWith := func(selector string) string {
		return strings.ReplaceAll(withProfiles("", make([]string, maxProfiles)...), "a=b", "'"+selector+"'")
	}
	var values []string
	for i := range maxSelectorValues / maxProfiles {
		values = append(values, fmt.Sprint("v", i))
	}
	mostValues := "a in (" + strings.Join(values, ",") + ")"
	mostTerms := strings.Repeat("a,", maxSelectorTerms/maxProfiles-1) + "a"
	mustParse(t, eachWith(mostValues))
	mustParse(t, eachWith(mostTerms))

	for selector, want := range map[string]string{
		mostValues + ",b=c": "f.yaml:3: profiles: the selectors name 4160 values",
		mostTerms + ",b":    "f.yaml:3: profiles: the selectors have 576 terms",
	} {
		if _, err := Parse("f.yaml", []byte(eachWith(selector)), catalog.Checks()); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACombinationThatWasNotCheckedIsRefusedForItsNode(t *testing.T) {
	var text strings.Builder
	text.WriteString(independentProfiles(11))
	for _, name := range []string{"a", "b", "c"} {
		fmt.Fprintf(&text, "- {name: %s, selector: %[1]s, %s}\n", name, customChecks(name))
	}
	file := mustParse(t, text.String())
	forLabels(t, file, "a=,b=")
	_, err := file.ForLabels(labels.Set{"a": "", "b": "", "c": ""})
	if err == nil || !strings.Contains(err.Error(), "more than 32 custom checks") {
		t.Errorf("got %v", err)
	}
}

// The combinations that are checked must be just those that Kubernetes' own matching can give.
func TestEveryCombinationThatANodeCanHaveIsFound(t *testing.T) {
	forms := []string{"%s", "!%s", "%s=1", "%s=3", "%s!=1", "%s in (1,x)", "%s notin (3,x)", "%s>1", "%s<3", "%s="}
	values := []string{"", "0", "1", "01", "2", "3", "4", "x", "y"}
	nodes := []labels.Set{{}}
	for _, key := range []string{"a", "b"} {
		for _, node := range nodes {
			for _, value := range values {
				nodes = append(nodes, labels.Merge(node, labels.Set{key: value}))
			}
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var text strings.Builder
		text.WriteString("profiles:\n")
		var selectors []labels.Selector
		for i := range 6 {
			terms := []string{fmt.Sprintf(forms[random.IntN(len(forms))], "a"), fmt.Sprintf(forms[random.IntN(len(forms))], "b")}
			typed := []string{terms[0], terms[1], strings.Join(terms, ",")}[random.IntN(3)]
			selector, err := labels.Parse(typed)
			if err != nil {
				t.Fatal(err)
			}
			selectors = append(selectors, selector)
			fmt.Fprintf(&text, "- {name: p%d, selector: '%s'}\n", i, typed)
		}
		set := mustParse(t, text.String()).profileSet

		var want []combination
		for _, node := range nodes {
			var chosen combination
			for i, selector := range selectors {
				if selector.Matches(node) {
					chosen |= only(i)
				}
			}
			if got := set.matching(node); got != chosen {
				t.Fatalf("%v matches %b, want %b, of\n%s", node, got, chosen, text.String())
			}
			want = append(want, chosen)
		}
		slices.SortFunc(want, smallestFirst)
		if got, _ := set.labelChoices().every(); !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("found %b, want %b, in\n%s", got, slices.Compact(want), text.String())
		}
	}
}

func TestBeforeTheLabelsAreKnown(t *testing.T) {
	const top = "checks: {memory.oom: {mode: enforce}}\ncustom: [{name: ntp, exec: a}, {name: nfs, exec: b}]"
	for keys, want := range map[string]string{
		"policy: {clearAfter: 1h}":            "disk gpu memory nfs ntp",
		"gpu: {expected: 8}":                  "disk memory nfs ntp",
		"disk: {discover: false}":             "gpu memory nfs ntp",
		"checks: {memory.total: {for: 1m}}":   "disk gpu nfs ntp",
		"checks: {nfs: {enabled: false}}":     "disk gpu memory ntp",
		"custom: [{name: ntp, exec: [c, d]}]": "disk gpu memory nfs",
	} {
		waiting := mustParse(t, withProfiles(top, keys)).BeforeLabels()
		var running []string
		for name, rule := range waiting.Policy().Checks {
			if !rule.Observe {
				t.Errorf("with %s, %s can taint", keys, name)
			}
			if entry := waiting.Checks[name]; entry != nil && entry.Enabled && !rule.Advisory {
				group, _, _ := strings.Cut(name, ".")
				running = append(running, group)
			}
		}
		slices.Sort(running)
		if got := strings.Join(slices.Compact(running), " "); got != want {
			t.Errorf("with %s the groups that run are %s, want %s", keys, got, want)
		}
		wantMeaning(t, forLabels(t, waiting, ""), top)
	}
	if plain := mustParse(t, top+"\nprofiles: []"); plain.BeforeLabels() != plain || plain.HasProfiles() {
		t.Error("a file with no profiles waits for labels")
	}
}

func TestAnEditOfAProfileThatDoesNotMatchIsAChange(t *testing.T) {
	before := mustParse(t, withProfiles("", "gpu: {expected: 4}"))
	if !sameMeaning(mustParse(t, withProfiles("", "gpu: {expected: 4}")), before.BeforeLabels()) {
		t.Error("the same file is taken for a change")
	}
	for _, text := range []string{withProfiles("", "gpu: {expected: 8}"), "{}"} {
		if sameMeaning(mustParse(t, text), before) {
			t.Errorf("%q is taken for no change", text)
		}
	}
}

func TestALargeFileHasFewerCombinationsChecked(t *testing.T) {
	large := "custom: {name: a, exec: [b, " + strings.Repeat("c", 100_000) + "]}\n"
	if !mustParse(t, large+independentProfiles(4)).AllCombinationsChecked() {
		t.Error("16 combinations are not all checked")
	}
	if mustParse(t, large+independentProfiles(10)).AllCombinationsChecked() {
		t.Error("1,024 combinations of 100 kB each are said to be checked")
	}
}

func FuzzProfiles(f *testing.F) {
	f.Add("custom: {name: a, file: /a}\nchecks: {a: {for: 1s}}", "custom: {name: a, for: 2s}, checks: {gpu: {mode: observe}}", "custom: [{name: a, group: b}]")
	f.Add("disk: {paths: /a}\ngpu: &g {xids: {13: warn}}", "disk: {paths: {path: /a, readOnly: true}}", "gpu: {<<: *g, xids: {13: {count: 2}}}")
	f.Fuzz(func(t *testing.T, top, first, second string) {
		text := fmt.Sprintf("%s\nprofiles: [{name: a, selector: a, %s}, {name: b, selector: b, %s}]", top, first, second)
		file, err := Parse("f.yaml", []byte(text), catalog.Checks())
		if err != nil || !file.AllCombinationsChecked() {
			return
		}
		for _, typed := range []string{"", "a=", "b=", "a=,b="} {
			c := forLabels(t, file, typed)
			wantMeaning(t, c, c.YAML())
		}
	})
}

func TestTheManualsExamplesOfProfiles(t *testing.T) {
	page, err := os.ReadFile("../../docs/profiles.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) != 2 {
		t.Fatalf("the page has %d examples", len(examples))
	}
	canary := forLabels(t, mustParse(t, examples[0][1]), "pool=h100,canary=true")
	if canary.GPU.Expected != 8 || canary.Mode != Observe || !strings.Contains(string(page), strings.ReplaceAll(canary.profilesComment(), "\n", "\n    ")) {
		t.Errorf("the canary has\n%.300s", canary.YAML())
	}
	slow := forLabels(t, mustParse(t, examples[1][1]), "pool=t4,nvidia.com/gpu.present=true")
	wantMeaning(t, slow, "custom: {name: dcgm, exec: /usr/local/bin/check-dcgm, timeout: 1m}")
}
