package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/text"
)

type configCommand struct {
	// configFlag is the value of --config.
	configFlag string
	labels     labelsFlag
}

func newConfig() *cobra.Command {
	c := &configCommand{}
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Validate or print the configuration",
		Args:  cobra.NoArgs,
		RunE:  c.printEffective,
	}
	addConfigFlag(cmd, &c.configFlag)
	cmd.AddCommand(&cobra.Command{
		Use:   "validate [FILE]",
		Short: "Check a file, and exit 64 if it has a mistake",
		Args:  cobra.MaximumNArgs(1),
		RunE:  c.validate,
	})
	printCmd := &cobra.Command{
		Use:   "print [FILE]",
		Short: "Print a file with every default filled in, and the profiles that --labels choose",
		Args:  cobra.MaximumNArgs(1),
		RunE:  c.printEffective,
	}
	c.labels.add(cmd)
	c.labels.add(printCmd)
	cmd.AddCommand(printCmd)
	cmd.AddCommand(&cobra.Command{
		Use:   "default",
		Short: "Print the default configuration",
		Args:  cobra.NoArgs,
		RunE:  printDefaultConfig,
	})
	cmd.AddCommand(newConfigSchema())
	cmd.AddCommand(newImportNPD())
	return cmd
}

// path returns the file that the argument or --config names. It is empty if neither does.
func (c *configCommand) path(args []string) (string, error) {
	if len(args) == 0 {
		return c.configFlag, nil
	}
	if c.configFlag != "" {
		return "", errors.New("name the file once: as an argument or with --config")
	}
	return args[0], nil
}

func (c *configCommand) validate(cmd *cobra.Command, args []string) error {
	path, err := c.path(args)
	if err != nil {
		return err
	}
	if path == "" {
		return errors.New("name the file to validate")
	}
	cfg, err := config.Load(path, catalog.Checks())
	if err != nil {
		return err
	}
	for _, warning := range cfg.Warnings {
		cli.Warn(cmd.ErrOrStderr(), warning)
	}
	if omission := cfg.Omission(); omission != "" {
		cli.Warn(cmd.ErrOrStderr(), omission+", so an agent may refuse to reload it, and keeps any observe mode; "+cfg.Advice())
	}
	if !cfg.AllCombinationsChecked() {
		cli.Warn(cmd.ErrOrStderr(), "each profile is valid, but there are too many combinations of them to check all; "+
			"check a Node's with taintd config print --labels")
	}
	return printText(cmd, text.Plain(path)+" is valid\n")
}

func (c *configCommand) printEffective(cmd *cobra.Command, args []string) error {
	path, err := c.path(args)
	if err != nil {
		return err
	}
	cfg, err := c.labels.loadConfig(path)
	if err != nil {
		return err
	}
	return printText(cmd, cfg.YAML())
}

func printDefaultConfig(cmd *cobra.Command, _ []string) error {
	return printText(cmd, config.Default(catalog.Checks()).YAML())
}

func printText(cmd *cobra.Command, output string) error {
	_, err := fmt.Fprint(cmd.OutOrStdout(), output)
	return cli.Failed(err)
}
