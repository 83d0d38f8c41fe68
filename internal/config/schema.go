package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/check"
)

// Schema returns the file's JSON Schema. It accepts every file that Parse does.
// It refuses unknown keys and most bad values, but not every range, and not all
// keys that contradict each other.
func Schema(checks []check.Spec) ([]byte, error) {
	root := Default(checks).rootSchema()
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Title = "The configuration of taintd"
	definitions := map[string]*schema{}
	root.moveNamedTo(definitions)
	root.Definitions = definitions

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(root)
	return out.Bytes(), err
}

// A jsonType is a value of the keyword "type".
type jsonType string

const (
	jsonNull    jsonType = "null"
	jsonBoolean jsonType = "boolean"
	jsonInteger jsonType = "integer"
	jsonNumber  jsonType = "number"
	jsonString  jsonType = "string"
	jsonArray   jsonType = "array"
	jsonObject  jsonType = "object"
)

// A schema is a JSON Schema of draft 7, which Helm 3, Helm 4 and editors all read.
//
// Alternatives are written with If and Else, and not with AnyOf, so that a
// validator reports the one mistake and not every alternative that did not fit.
type schema struct {
	Dialect     string     `json:"$schema,omitempty"`
	Title       string     `json:"title,omitempty"`
	Description string     `json:"description,omitempty"`
	Ref         string     `json:"$ref,omitempty"`
	Type        []jsonType `json:"type,omitempty"`
	// Enum has values of any of JSON's types.
	Enum     []any    `json:"enum,omitempty"`
	Examples []string `json:"examples,omitempty"`

	Pattern string `json:"pattern,omitempty"`
	Minimum *int   `json:"minimum,omitempty"`
	Maximum *int   `json:"maximum,omitempty"`

	Items    *itemRule `json:"items,omitempty"`
	Contains *schema   `json:"contains,omitempty"`
	MinItems int       `json:"minItems,omitempty"`
	MaxItems int       `json:"maxItems,omitempty"`

	Required             []string           `json:"required,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	PatternProperties    map[string]*schema `json:"patternProperties,omitempty"`
	AdditionalProperties *otherKeys         `json:"additionalProperties,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`

	AllOf []*schema `json:"allOf,omitempty"`
	AnyOf []*schema `json:"anyOf,omitempty"`
	Not   *schema   `json:"not,omitempty"`
	If    *schema   `json:"if,omitempty"`
	Then  *schema   `json:"then,omitempty"`
	Else  *schema   `json:"else,omitempty"`

	Definitions map[string]*schema `json:"definitions,omitempty"`

	// name is set on a schema that is printed once, among the definitions.
	name string
}

// An itemRule says what the items of a list may be.
type itemRule struct {
	value *schema
	// onlyFirst leaves the later items free.
	onlyFirst bool
}

// MarshalJSON writes the schema, in a list if it is only for the first item.
func (r itemRule) MarshalJSON() ([]byte, error) {
	if r.onlyFirst {
		return json.Marshal([]*schema{r.value})
	}
	return json.Marshal(r.value)
}

// eachItem holds every item of a list to a schema.
func eachItem(item *schema) *schema {
	return &schema{Items: &itemRule{value: item}}
}

// firstItem holds the first item of a list to a schema.
func firstItem(item *schema) *schema {
	return &schema{Items: &itemRule{value: item, onlyFirst: true}}
}

// otherKeys says what the keys of a section may have that it does not list.
type otherKeys struct {
	// value is nil if there may be no such keys.
	value *schema
}

// MarshalJSON writes the schema, or false if there is none.
func (o otherKeys) MarshalJSON() ([]byte, error) {
	if o.value == nil {
		return json.Marshal(false)
	}
	return json.Marshal(o.value)
}

// named has s printed once, however often it is used. Schemas of one name must be equal.
func (s *schema) named(name string) *schema {
	s.name = name
	return s
}

// moveNamedTo replaces each named schema in s with a reference to its entry in definitions.
func (s *schema) moveNamedTo(definitions map[string]*schema) {
	children := slices.Concat(
		[]*schema{s.Contains, s.PropertyNames, s.Not, s.If, s.Then, s.Else},
		s.AllOf,
		s.AnyOf,
		slices.Collect(maps.Values(s.Properties)),
		slices.Collect(maps.Values(s.PatternProperties)),
	)
	if s.Items != nil {
		children = append(children, s.Items.value)
	}
	if s.AdditionalProperties != nil {
		children = append(children, s.AdditionalProperties.value)
	}
	for _, child := range children {
		if child != nil {
			child.moveNamedTo(definitions)
		}
	}
	if s.name == "" {
		return
	}
	// The description is that of a key, and so stays with the reference.
	definition := *s
	definition.Description = ""
	definitions[s.name] = &definition
	*s = schema{Description: s.Description, Ref: "#/definitions/" + s.name}
}

func typeSchema(types ...jsonType) *schema {
	return &schema{Type: types}
}

// jsonStrings returns names as the values of an Enum.
func jsonStrings(names []string) []any {
	var values []any
	for _, name := range names {
		values = append(values, name)
	}
	return values
}

// sectionSchema describes a mapping with the known keys, and no others.
func sectionSchema(known keySpecs) *schema {
	section := typeSchema(jsonObject, jsonNull)
	section.AdditionalProperties = &otherKeys{}
	section.Properties = map[string]*schema{}
	for name, spec := range known {
		value := spec.value.schema()
		value.Description = spec.description
		section.Properties[name] = value
	}
	return section
}

// requiring adds to a section's schema that the named keys must have a value.
func (s *schema) requiring(names ...string) *schema {
	s.Required = append(s.Required, names...)
	withValues := map[string]*schema{}
	for _, name := range names {
		withValues[name] = typeSchema(jsonString, jsonNumber, jsonBoolean, jsonArray)
		withValues[name].Pattern = "[^ ]"
	}
	s.AllOf = append(s.AllOf, &schema{Properties: withValues})
	return s
}

// sectionOrSchema describes a value that is a section, or else a short form of one.
func sectionOrSchema(section, short *schema) *schema {
	return &schema{If: typeSchema(jsonObject), Then: section, Else: short}
}

// listSchema describes a list of items, or a single item.
func listSchema(item *schema) *schema {
	return &schema{If: typeSchema(jsonArray), Then: eachItem(item), Else: item}
}

// limitedListSchema is listSchema with at most limit items. Items that are null
// do not count, so a list that has one is left to the parser.
func limitedListSchema(limit int, item *schema) *schema {
	list := listSchema(item)
	list.Then.If = eachItem(&schema{Not: typeSchema(jsonNull)})
	list.Then.Then = &schema{MaxItems: limit}
	return list
}

// emptySchema describes an empty string, list or section.
func emptySchema() *schema {
	return &schema{Enum: []any{"", []string{}, struct{}{}}}
}
