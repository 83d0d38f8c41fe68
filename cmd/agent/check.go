package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/text"
)

// exitUnknown is the exit code of a check that could not be finished. A report
// whose worst finding is unknown gives the same.
const exitUnknown = 3

type checkCommand struct {
	hostFlags
	// format is the value of --output.
	format string
	// all is the value of --all.
	all bool
}

func newCheck() *cobra.Command {
	c := &checkCommand{}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Probe this host once, and show the taints that would follow",
		Long: "Probe this host once, and show the taints that would follow when every delay has passed.\n" +
			"It needs no cluster. If --host-root is a file of \"taintd capture\", it replays that host.\n\n" +
			"It exits 0 for ok, 1 for warning, 2 for critical or fatal, and else 3 for unknown. The checks of\n" +
			"the groups network and kernel are shown, but count only once the configuration gives them a mode.",
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	c.add(cmd)
	hostRoot := cmd.Flag("host-root")
	hostRoot.Usage = "directory where the host's root is mounted, or a file that taintd capture wrote"
	// The shell must offer files too.
	delete(hostRoot.Annotations, cobra.BashCompSubdirsInDir)
	cli.AddFormatFlag(cmd, &c.format)
	cmd.Flags().BoolVar(&c.all, "all", false, "give the table a row for every finding, also those that are ok or skipped")
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, _ []string) error {
	if err := cli.CheckFormat(c.format); err != nil {
		return err
	}
	result, err := c.report(cmd)
	if err != nil {
		return err
	}
	if err := c.print(result); err != nil {
		return cli.ExitError{Code: exitUnknown, Err: err}
	}
	if result.ExitCode() != 0 {
		return cli.ExitError{Code: result.ExitCode()}
	}
	return nil
}

// report runs the checks on the host, or on a capture of one.
func (c *checkCommand) report(cmd *cobra.Command) (report.Report, error) {
	if mayBeCapture(c.root) {
		return c.replay(cmd)
	}
	cfg, root, err := c.load()
	if err != nil {
		return report.Report{}, err
	}
	result, err := checkrun.Run(cmd.Context(), checkOptions(cfg), checkrun.HostAt(root, hostName()))
	if err != nil {
		return report.Report{}, cli.ExitError{Code: exitUnknown, Err: err}
	}
	return result.Report, nil
}

func (c *checkCommand) print(result report.Report) error {
	if c.format == cli.FormatJSON {
		return text.WriteJSON(os.Stdout, result)
	}
	style := tableStyle()
	style.All = c.all
	return report.WriteTable(os.Stdout, result, style)
}

// tableStyle fits the table to the terminal. Any other output gets no colour, and no limit on its width.
func tableStyle() report.Style {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return report.Style{}
	}
	colour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return report.Style{Colour: colour, Width: width}
}
