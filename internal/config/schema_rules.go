package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
)

// rootSchema describes the whole file: its keys, and the rules between them. A
// profile may leave keys to the file's top, so the last three rules hold only there.
func (c *Config) rootSchema() *schema {
	root := sectionSchema(c.rootKeys())
	root.AllOf = []*schema{
		c.checkNamesRule(),
		verifiedGroupsRule(),
		whereSet("custom", eachSection(oneKindRule())),
		whereSet("repair", drainRule()),
		whereSet("repair", whereSet("reboot", rebootProgramRule())),
	}
	return root
}

// whereSet holds the value of a key to a schema, if a section has that key.
func whereSet(key string, value *schema) *schema {
	return &schema{Properties: map[string]*schema{key: value}}
}

// sectionWith describes a section in which a key is set, to a value that fits a schema.
func sectionWith(key string, value *schema) *schema {
	section := whereSet(key, value)
	section.Type = []jsonType{jsonObject}
	section.Required = []string{key}
	return section
}

// eachSection holds each section in a list, or a single one, to a rule. An empty one is let pass.
func eachSection(rule *schema) *schema {
	isFilled := &schema{Type: []jsonType{jsonObject}, Not: emptySchema()}
	return listSchema(&schema{If: isFilled, Then: rule})
}

// anyItem describes a list in which some item fits, or a single such item.
func anyItem(item *schema) *schema {
	return &schema{If: typeSchema(jsonArray), Then: &schema{Contains: item}, Else: item}
}

// fileWithCustom describes a file that has such a custom check, at its top or in a profile.
func fileWithCustom(item *schema) *schema {
	hasCustom := func() *schema { return sectionWith("custom", anyItem(item)) }
	return &schema{AnyOf: []*schema{hasCustom(), sectionWith("profiles", anyItem(hasCustom()))}}
}

// atTopAndInProfiles holds the file's top and each profile to a rule.
func atTopAndInProfiles(rule func() *schema) *schema {
	return &schema{AllOf: []*schema{rule(), whereSet("profiles", listSchema(rule()))}}
}

// verifiedGroupsRule lets a verification name only built-in groups, in a file with no custom check.
func verifiedGroupsRule() *schema {
	builtInGroups := func() *schema {
		group := stringSchema(either(groups.Names()...), "one of "+strings.Join(groups.Names(), ", ")).named("builtInGroup")
		return whereSet("repair", whereSet("verify", listSchema(whereSet("groups", listSchema(group)))))
	}
	return &schema{If: fileWithCustom(sectionWith("name", &schema{})), Else: atTopAndInProfiles(builtInGroups)}
}

// checkNamesRule refuses a name under "checks" that is not built in, and that none of
// the file's custom checks could have. A schema cannot compare two names, so it
// goes by whether there are custom checks, and by their groups.
func (c *Config) checkNamesRule() *schema {
	builtInIfMatching := func(pattern string) *schema {
		return atTopAndInProfiles(func() *schema {
			builtIn := &schema{Enum: jsonStrings(c.checksKeys().names())}
			return whereSet("checks", &schema{PropertyNames: &schema{If: &schema{Pattern: pattern}, Then: builtIn.named("builtInName")}})
		})
	}

	var groupRules []*schema
	for _, group := range groups.Names() {
		isGroup := &schema{Type: []jsonType{jsonString}, Pattern: whole(regexp.QuoteMeta(group))}
		groupRules = append(groupRules, &schema{
			If:   fileWithCustom(sectionWith("group", isGroup)),
			Else: builtInIfMatching("^" + regexp.QuoteMeta(group+".")),
		})
	}
	return &schema{
		If:   fileWithCustom(sectionWith("name", &schema{})),
		Else: builtInIfMatching("^"),
		Then: &schema{
			If:   fileWithCustom(sectionWith("group", &schema{})),
			Else: builtInIfMatching(`\.`),
			Then: &schema{AllOf: groupRules},
		},
	}
}

// oneKindRule is checkOneKind for the schema.
func oneKindRule() *schema {
	rule := &schema{}
	for _, kind := range slices.Sorted(maps.Keys(optionsByKind)) {
		isKind := sectionWith(kind, &schema{Not: typeSchema(jsonNull)})
		rule.AnyOf = append(rule.AnyOf, isKind)

		foreignKeys := map[string]*schema{}
		for _, key := range kindKeys(&check.Definition{}).names() {
			if key != kind && !slices.Contains(optionsByKind[kind], key) {
				foreignKeys[key] = typeSchema(jsonNull)
			}
		}
		rule.AllOf = append(rule.AllOf, &schema{If: isKind, Then: &schema{Properties: foreignKeys}})
	}
	return rule.named("oneKind")
}

// drainRule refuses a reset or a reboot without the drain.
func drainRule() *schema {
	return &schema{
		If:   &schema{AnyOf: []*schema{sectionWith("reset", hasProgram()), sectionWith("reboot", isEnabled())}},
		Then: sectionWith("drain", isEnabled()),
	}
}

// rebootProgramRule refuses a program for a reboot that is not enabled.
func rebootProgramRule() *schema {
	return &schema{If: hasProgram(), Then: isEnabled()}
}

// hasProgram describes a section whose exec is not empty.
func hasProgram() *schema {
	return sectionWith("exec", &schema{Not: &schema{Enum: []any{nil, []string{}}}})
}

// isEnabled describes a section whose enabled is true.
func isEnabled() *schema {
	isTrue := wordsSchema(trueWords, []any{true})
	isTrue.If.Type = []jsonType{jsonString}
	return sectionWith("enabled", isTrue)
}
