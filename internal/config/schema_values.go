package config

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/units"
)

// This file has the schemas of single values. The parser reads the text of a
// value, whatever type YAML gives it, so a name may be a number or a boolean in JSON.

// stringSchema describes a string that matches a pattern as a whole, with any
// spaces around it. A validator quotes the pattern that a value has failed, which
// would help nobody. So a value that fails is held to a second pattern, which is
// the advice in words.
func stringSchema(pattern, advice string) *schema {
	return &schema{
		Type: []jsonType{jsonString, jsonNull},
		If:   &schema{Pattern: whole(pattern)},
		Else: &schema{Pattern: "^" + advice + "$"},
	}
}

// orAnyScalar lets s also be a number or a boolean.
func (s *schema) orAnyScalar() *schema {
	s.Type = append(s.Type, jsonNumber, jsonBoolean)
	return s
}

// orIntegerBetween lets s also be a whole number in a range.
func (s *schema) orIntegerBetween(least, most int) *schema {
	s.Type = append(s.Type, jsonInteger)
	s.Minimum = &least
	s.Maximum = &most
	return s
}

// orZero lets s also be the number 0, which needs no unit. A validator's message
// for another number then says that a string is wanted.
func (s *schema) orZero() *schema {
	return &schema{If: &schema{Enum: []any{0}}, Else: s}
}

// textSchema describes any single value.
func textSchema() *schema {
	return typeSchema(jsonString, jsonNull).orAnyScalar()
}

// wordsSchema describes one of some words, in upper or lower case. The canonical
// values are what a validator's message and an editor offer.
func wordsSchema(words []string, canonical []any) *schema {
	var patterns []string
	for _, word := range words {
		patterns = append(patterns, anyCase(word, ""))
	}
	return &schema{
		If:   &schema{Type: []jsonType{jsonString, jsonNull}, Pattern: whole(either(patterns...))},
		Else: &schema{Enum: canonical},
	}
}

func boolSchema() *schema {
	return wordsSchema(slices.Concat(trueWords, falseWords), []any{true, false}).named("boolean")
}

func choiceSchema(choices ...string) *schema {
	choice := wordsSchema(choices, jsonStrings(choices))
	choice.Examples = choices
	// A slash would end the name in a reference.
	return choice.named(strings.ReplaceAll(strings.Join(choices, "-"), "/", "-"))
}

// unitsSchema describes what units.Parse takes.
func unitsSchema(kind units.Kind) *schema {
	share := either(sharePattern(), zeroPattern)
	size := either(sizePattern(), zeroPattern)
	switch kind {
	case units.Count:
		return countSchema()
	case units.Duration:
		return durationSchema()
	case units.Share:
		return stringSchema(share, kind.Example()).orZero().named("share")
	case units.Used:
		return stringSchema(share, kind.Example()).orZero().named("used")
	case units.Size:
		return stringSchema(size, kind.Example()).orZero().named("size")
	default:
		and := anyCase("and", spaces)
		free := either(share+optional(and+sizePattern()), sizePattern()+optional(and+share))
		return stringSchema(free, kind.Example()).orZero().named("free")
	}
}

func countSchemaBetween(least, most int) *schema {
	return stringSchema(countPattern, units.Count.Example()).orIntegerBetween(least, most)
}

func countSchema() *schema {
	return countSchemaBetween(0, math.MaxInt32).named("count")
}

func positiveCountSchema() *schema {
	return countSchemaBetween(1, math.MaxInt32).named("positiveCount")
}

func countOrShareSchema() *schema {
	const advice = "a count of nodes, such as 5, or a share of the pool, such as 10%"
	return stringSchema(either(countPattern, sharePattern()), advice).orIntegerBetween(0, math.MaxInt32).named("countOrShare")
}

func durationSchema() *schema {
	return stringSchema(either(durationPattern(), "0"), units.Duration.Example()).orZero().named("duration")
}

// positiveDurationSchema describes a duration that has a digit other than 0.
func positiveDurationSchema() *schema {
	const advice = "a duration of more than 0s, such as 30s, 5m or 1h30m"
	duration := stringSchema(durationPattern(), advice)
	duration.If.AllOf = []*schema{{Pattern: "[1-9]"}}
	return duration.named("positiveDuration")
}

func durationOrNeverSchema() *schema {
	pattern := either(durationPattern(), "0", anyCase(never, ""))
	duration := stringSchema(pattern, units.Duration.Example()+", or never").orZero()
	duration.Examples = []string{never}
	return duration.named("durationOrNever")
}

func positiveDurationOrNeverSchema() *schema {
	isNever := &schema{Type: []jsonType{jsonString}, Pattern: whole(anyCase(never, ""))}
	return &schema{Examples: []string{never}, If: isNever, Else: positiveDurationSchema()}
}

func pathSchema() *schema {
	return stringSchema(`/[^\x00]*`, "an absolute path, such as /data").named("path")
}

// optionalCommandSchema describes a list of arguments, or a program alone.
func optionalCommandSchema() *schema {
	const advice = "a list of arguments, or a program with no spaces as an absolute path or a bare name"
	program := stringSchema(`/[^ \t\n]*|[^/ \t\n]+`, advice).orAnyScalar()

	const listAdvice = "a program as an absolute path or a bare name, with each argument as an item of its own"
	programInList := stringSchema(`/([^ ]| +[^- ])*|[^/ \t\n]+`, listAdvice).orAnyScalar()
	list := eachItem(textSchema())
	list.AllOf = []*schema{firstItem(programInList)}
	return &schema{If: typeSchema(jsonArray), Then: list, Else: program}
}

func commandSchema() *schema {
	command := optionalCommandSchema()
	command.Then.MinItems = 1
	return command.named("command")
}

// selectorSchema describes a label selector, which may be empty. It does not look into a set of values.
func selectorSchema() *schema {
	const advice = "a label selector as kubectl takes it, such as app=training,tier!=test"
	equality := `(==?|!=)` + spaces + optional(labelValuePattern)
	comparison := `[<>]` + spaces + `[0-9]+`
	set := `(not)?in` + spaces + `\([^()]*\)`
	term := either("!"+spaces+labelKeyPattern, labelKeyPattern+spaces+optional(either(equality, comparison, set)))
	terms := term + "(" + spaces + "," + spaces + term + ")*"
	return stringSchema(optional(terms), advice).orAnyScalar().named("selector")
}

// labelKeySchema describes the key of a label, or an empty string.
func labelKeySchema() *schema {
	return stringSchema(optional(labelKeyPattern), "the key of a label, with no value").orAnyScalar()
}

// labelValueSchema describes the value of a label or a taint, which may be empty.
func labelValueSchema() *schema {
	const advice = "up to 63 letters and digits, with - or _ between them"
	return stringSchema(optional(labelValuePattern), advice).orAnyScalar().named("labelValue")
}

// customNameSchema describes the name of a custom check or of a group.
func customNameSchema() *schema {
	const advice = "a name of letters and digits, with - or _ between them"
	return stringSchema(customNamePattern, advice).orAnyScalar().named("name")
}

// optionalNameSchema also takes a string that is only spaces.
func optionalNameSchema() *schema {
	isBlank := &schema{Type: []jsonType{jsonString}, Pattern: whole("")}
	return &schema{If: isBlank, Else: customNameSchema()}
}

func conditionSchema() *schema {
	status := spaces + "=" + spaces + either(anyCase("true", ""), anyCase("false", ""))
	return stringSchema(labelKeyPattern+optional(status), "the type of a condition, as in KernelDeadlock or Ready=False").orAnyScalar()
}

func taintPrefixSchema() *schema {
	const advice = "a domain of your own and a slash, or a prefix of Cluster Autoscaler and the start of a name"
	prefix := stringSchema(domainPattern+"/"+optional(`[A-Za-z0-9][-A-Za-z0-9_.]{0,52}`), advice)
	return prefix.outsideKubernetes(`([-a-z0-9.]+\.)?cluster-autoscaler\.kubernetes\.io/[A-Za-z0-9]`)
}

func startupTaintSchema() *schema {
	const (
		autoscalerPrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
		advice           = "the key of a taint with no effect, in a domain of your own or under " + autoscalerPrefix
	)
	key := stringSchema(optional(domainPattern+"/"+labelValuePattern), advice)
	return key.outsideKubernetes(regexp.QuoteMeta(autoscalerPrefix)).named("startupTaint")
}

// outsideKubernetes has a stringSchema refuse a key in a domain of Kubernetes,
// unless it starts with the allowed pattern.
func (s *schema) outsideKubernetes(allowed string) *schema {
	const reserved = `([-a-z0-9.]+\.)?(kubernetes|k8s)\.io/`
	s.If.AnyOf = []*schema{
		{Not: &schema{Pattern: "^" + spaces + reserved}},
		{Pattern: "^" + spaces + allowed},
	}
	return s
}
