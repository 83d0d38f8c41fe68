package config

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/check"
)

// A profile is a set of keys for the Nodes whose labels match a selector.
type profile struct {
	name         string
	requirements labels.Requirements
	// source is the profile as the file has it.
	source field
	// keys is a section with all of the profile's keys but its name and selector.
	keys *yaml.Node
	// weight is that of the keys.
	weight int
}

// A profileSet is a file that has profiles. Every configuration that is made from
// the file shares it, and it is not changed once read.
type profileSet struct {
	// file is the name that starts each message, and content is all that the file has.
	file    string
	content string
	checks  []check.Spec

	// top is a section with all of the file's keys but the profiles. base is what they mean.
	top  *yaml.Node
	base *Config

	list []profile
	// labelKeys are the keys that the selectors name, sorted.
	labelKeys []string
	// keyByPlace has the full key of each value in a profile, for messages.
	keyByPlace map[place]string
	// goodPatterns is shared by the decoders that check the file while it is read.
	goodPatterns map[string]bool
	// allChecked is true if every combination that a Node can have is known to be valid.
	allChecked bool
}

// ForLabels returns the configuration of a Node with these labels: the file's keys,
// and over them those of each profile that matches. c is any configuration that
// was made from the file. There is no error if AllCombinationsChecked is true.
func (c *Config) ForLabels(nodeLabels map[string]string) (*Config, error) {
	if c.profileSet == nil {
		return c, nil
	}
	chosen := c.profileSet.matching(nodeLabels)
	merged, mistakes := c.profileSet.decode(chosen, map[string]bool{})
	if len(mistakes) > 0 {
		return nil, errors.Join(c.profileSet.nameProfiles(chosen, mistakes)...)
	}
	return merged, nil
}

// IsFor reports whether c has just the profiles that these labels choose.
func (c *Config) IsFor(nodeLabels map[string]string) bool {
	if c.profileSet == nil {
		return true
	}
	chosen := c.profileSet.matching(nodeLabels)
	return !c.awaitsLabels && slices.Equal(c.Profiles, c.profileSet.names(chosen))
}

// HasProfiles reports whether the file has any profile, whether or not it applies.
func (c *Config) HasProfiles() bool {
	return c.profileSet != nil
}

// SelectorLabels returns the keys of the labels that the file's selectors name.
// No other label has a say in the profiles. The caller must not change the list.
func (c *Config) SelectorLabels() []string {
	if c.profileSet == nil {
		return nil
	}
	return c.profileSet.labelKeys
}

// AllCombinationsChecked reports whether the file is known to be valid for every
// Node. It is false if the selectors allow too many combinations of profiles.
func (c *Config) AllCombinationsChecked() bool {
	return c.profileSet == nil || c.profileSet.allChecked
}

// DescribeProfiles names the profiles that apply, or says "none".
func (c *Config) DescribeProfiles() string {
	return listOrNone(c.Profiles)
}

func listOrNone(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// decode returns the configuration that has the chosen profiles, or its mistakes.
func (s *profileSet) decode(chosen combination, goodPatterns map[string]bool) (*Config, []error) {
	root := field{decoder: s.newDecoder(goodPatterns), node: s.top}
	for _, p := range s.members(chosen) {
		root = mergeProfile(root, root.fieldAt("", p.keys))
	}
	c := Default(s.checks)
	c.decode(root)
	if len(root.mistakes) > 0 {
		if clearer := s.explainMissingChecks(root); len(clearer) > 0 {
			return nil, clearer
		}
		return nil, root.mistakes
	}

	if s.base.BlankModeLine != 0 {
		// A profile may have given that key a value.
		c.BlankModeLine = root.blankModeLine
	}
	c.Warnings = s.base.Warnings
	c.Profiles = s.names(chosen)
	c.profileSet = s
	return c, nil
}

func (s *profileSet) newDecoder(goodPatterns map[string]bool) *decoder {
	return &decoder{
		file:         s.file,
		builtIn:      s.base.builtIn,
		keyByPlace:   s.keyByPlace,
		goodPatterns: goodPatterns,

		overruledValues: map[*yaml.Node]bool{},
	}
}
