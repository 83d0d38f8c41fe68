package config

import (
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A profile is merged with the keys above it as YAML, and only the result is decoded.
// So a profile takes every key with no code of its own, and means just what a file
// with the merged keys would. Merging changes none of the file's nodes, and judges
// no value: what is wrong is carried over, for the decoder to report with its line.

// mergeProfile returns the keys above a profile with the profile's keys over them.
func mergeProfile(above, profile field) field {
	above = yieldToCustomEntries(above, profile)
	above = yieldToGroupKeys(above, profile)
	return merge(above, profile)
}

// merge returns the value that is left when over is put over under.
func merge(under, over field) field {
	switch over.key {
	case "custom":
		return mergeLists(under, over, "name", customName)
	case "disk.paths":
		return mergeLists(under, over, "path", pathName)
	}
	if isXidRule(over.key) && over.isSection() {
		under = under.asSectionWith("class")
	}
	return mergeSections(under, over)
}

// isXidRule reports whether a key is that of the rule for one code, such as gpu.xids.79.
func isXidRule(key string) bool {
	isInRules := strings.HasPrefix(key, "gpu.xids.") || strings.HasPrefix(key, "gpu.sxids.")
	return isInRules && strings.Count(key, ".") == 2
}

// mergeSections merges by key. A key that has no value in over keeps the one in
// under. Unless both values are sections, over replaces under.
func mergeSections(under, over field) field {
	if !under.isSection() || !over.isSection() {
		return over
	}
	underEntries := under.flatEntries()
	unmerged := map[string]field{}
	for _, e := range underEntries {
		unmerged[e.name()] = e.value
	}

	var overContent []*yaml.Node
	for _, e := range over.flatEntries() {
		value := e.value
		before, isSet := unmerged[e.name()]
		delete(unmerged, e.name())
		switch {
		case isSet && isNull(value.node):
			over.blankKeys = append(over.blankKeys, e.key)
			value = before
		case isSet:
			value = merge(before, value)
		}
		overContent = append(overContent, e.keyNode, value.node)
	}

	var content []*yaml.Node
	for _, e := range underEntries {
		if _, stays := unmerged[e.name()]; stays {
			content = append(content, e.keyNode, e.value.node)
		}
	}
	return over.withContent(yaml.MappingNode, append(content, overContent...))
}

// mergeLists merges each item of over with the item of under that has the same name, and
// appends the rest. An item that is a single value is short for a section with nameKey.
func mergeLists(under, over field, nameKey string, nameOf func(item field) string) field {
	items := under.items()
	unmerged := map[string]int{}
	for i, item := range items {
		unmerged[nameOf(item)] = i
	}
	for _, item := range over.items() {
		name := nameOf(item)
		i, isListed := unmerged[name]
		delete(unmerged, name)
		if isListed {
			items[i] = mergeSections(items[i].asSectionWith(nameKey), item.asSectionWith(nameKey))
		} else {
			items = append(items, item)
		}
	}

	var content []*yaml.Node
	for _, item := range items {
		content = append(content, item.node)
	}
	return over.withContent(yaml.SequenceNode, content)
}

func customName(item field) string {
	return item.text("name")
}

// fullCustomName returns the name under which an item of "custom" is known in "checks".
func fullCustomName(item field) string {
	return nameInGroup(item.text("group"), customName(item))
}

func pathName(item field) string {
	return filepath.Clean(item.asSectionWith("path").text("path"))
}
