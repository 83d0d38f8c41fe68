package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cli/control"
	"github.com/taintd/taintd/internal/text"
)

// Warn prints a warning as one line. It may quote a file or a server, so control characters are made harmless.
func Warn(out io.Writer, warning string) {
	fmt.Fprintln(out, "warning: "+text.Plain(warning))
}

// printReport prints a report as JSON, or as the text that table returns. In
// either format it prints the warnings on standard error.
func printReport[R any](cmd *cobra.Command, format string, report R, table func() string, warnings []string) error {
	var err error
	if format == FormatJSON {
		err = text.WriteJSON(cmd.OutOrStdout(), report)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), table())
	}
	for _, warning := range warnings {
		Warn(cmd.ErrOrStderr(), warning)
	}
	return Failed(err)
}

// printOutcomes prints the report of a command that changes Nodes, and returns
// an error if the command failed on any of them.
func printOutcomes(cmd *cobra.Command, format string, report control.Report, table func() string) error {
	if err := printReport(cmd, format, report, table, report.Warnings); err != nil {
		return err
	}
	return Failed(report.Err())
}
