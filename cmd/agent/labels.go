package main

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/config"
)

// labelsFlag is --labels, which stands in for a Node's labels where no Node is read.
type labelsFlag struct {
	// values is nil if the flag was not given.
	values labels.Set
	// fromNode is true for an agent that will read its Node's labels.
	fromNode bool
	// log takes the warnings of an agent. If it is nil, they go to standard error.
	log *slog.Logger
}

func (f *labelsFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(f, "labels", "labels that choose the configuration's profiles, where no Node is read (default: none)")
}

// Set takes labels as kubectl get node --show-labels prints them. The flag can be repeated.
func (f *labelsFlag) Set(typed string) error {
	if f.values == nil {
		f.values = labels.Set{}
	}
	for pair := range strings.SplitSeq(typed, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, hasValue := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		value = strings.TrimSpace(value)
		if !hasValue || len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("%q is not a label; write key=value, as in pool=h100,zone=a", pair)
		}
		if f.values.Has(key) && f.values[key] != value {
			return fmt.Errorf("the label %s has two values; keep one", key)
		}
		f.values[key] = value
	}
	return nil
}

func (f *labelsFlag) String() string {
	return f.values.String()
}

// Type is what the help shows after the flag's name.
func (*labelsFlag) Type() string {
	return "key=value,..."
}

func (f *labelsFlag) isSet() bool {
	return f.values != nil
}

// loadConfig reads a file, and applies the profiles that the labels choose.
func (f *labelsFlag) loadConfig(path string) (*config.Config, error) {
	file, err := config.Load(path, catalog.Checks())
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		f.warn(warning)
	}
	if f.fromNode {
		return file.BeforeLabels(), nil
	}
	if file.HasProfiles() && !f.isSet() {
		f.warn("the file has profiles, and this host is taken to have no labels; give them with --labels")
	}
	return file.ForLabels(f.values)
}

func (f *labelsFlag) warn(warning string) {
	if f.log != nil {
		f.log.Warn(warning)
		return
	}
	cli.Warn(os.Stderr, warning)
}
