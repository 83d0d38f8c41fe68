package cli

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/credentials"
	"github.com/taintd/taintd/internal/text"
)

// standardOutput is the value of --output that names no file.
const standardOutput = "-"

type credentialsCommand struct {
	kubectlFlags
	// agentServer is the API server's URL as the host reaches it.
	agentServer string
	// output is the file to write.
	output string
}

func newCredentials() *cobra.Command {
	c := &credentialsCommand{}
	cmd := &cobra.Command{
		Use:   "credentials NODE",
		Short: "Write a kubeconfig for an agent that runs outside a pod",
		Long: "Write a kubeconfig for an agent that runs outside a pod. Run it as an administrator, and put\n" +
			"the file on the host as /etc/taintd/kubeconfig. Its token is bound to that Node, and the\n" +
			"agent renews it. It needs Kubernetes 1.31 or later.",
		Example:           "  taintd credentials gpu-17 && scp -p gpu-17.kubeconfig root@gpu-17:/etc/taintd/kubeconfig",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.add(cmd, "namespace that the agent is installed in (default: taintd)")
	flags := cmd.Flags()
	flags.StringVar(&c.agentServer, "agent-server", "", "URL at which the host reaches the API server (default: that of your kubeconfig)")
	flags.StringVarP(&c.output, "output", "o", "", "file to write, with mode 0600, or - for standard output (default: NODE.kubeconfig)")
	return cmd
}

func (c *credentialsCommand) run(cmd *cobra.Command, args []string) error {
	request := credentials.Request{
		Node:      trimNodePrefix(args[0]),
		Namespace: c.namespace(),
		Server:    c.agentServer,
	}
	if request.Namespace == "" {
		request.Namespace = apiclient.DefaultNamespace
	}
	if c.output == "" {
		c.output = request.Node + ".kubeconfig"
	}
	if err := c.validate(request.Node); err != nil {
		return err
	}
	admin, err := c.load(cmd.Root().Version)
	if err != nil {
		return err
	}
	if c.agentServer == "" && !rest.IsConfigTransportTLS(*admin) {
		return errors.New("your kubeconfig's server is plain HTTP, and a token is sent only over https; choose another --context")
	}

	issued, err := credentials.Issue(cmd.Context(), admin, request)
	if err != nil {
		return Failed(err)
	}
	if err := c.write(cmd, issued.Kubeconfig); err != nil {
		return Failed(fmt.Errorf("write to %s: %w", c.outputName(), err))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote a kubeconfig for Node %s and the server %s to %s.\nStart the agent before %s; it renews the token from then on.\n",
		request.Node, text.Plain(issued.Server), text.Plain(c.outputName()), issued.Expires.UTC().Format(time.RFC3339))
	if admin.Insecure {
		Warn(cmd.ErrOrStderr(), "the agent will not verify the server that it sends its token to, since you do not; run this again with --certificate-authority")
	}
	return nil
}

// validate finds the mistakes in a call before a token is issued.
func (c *credentialsCommand) validate(nodeName string) error {
	if len(validation.IsDNS1123Subdomain(nodeName)) > 0 {
		return fmt.Errorf("%q cannot be the name of a Node", nodeName)
	}
	if c.agentServer != "" && !isHTTPSURL(c.agentServer) {
		return fmt.Errorf("--agent-server: %q is not a URL such as https://api.cluster.invalid:6443", c.agentServer)
	}
	switch c.output {
	case standardOutput:
		return nil
	case "json", "yaml", "table":
		// Writing to such a name would leave a token in a file that nobody expects.
		return fmt.Errorf("--output names a file, not a format; use - for standard output, or ./%s", c.output)
	}
	if err := credentials.CheckTarget(c.output); err != nil {
		return fmt.Errorf("%w; choose another --output", err)
	}
	return nil
}

func isHTTPSURL(raw string) bool {
	parsed, err := url.Parse(raw)
	return err == nil && parsed.Scheme == "https" && parsed.Host != ""
}

func (c *credentialsCommand) write(cmd *cobra.Command, kubeconfig []byte) error {
	if c.output == standardOutput {
		return credentials.Print(cmd.OutOrStdout(), kubeconfig)
	}
	return credentials.Write(c.output, kubeconfig)
}

// outputName names the output in a message.
func (c *credentialsCommand) outputName() string {
	if c.output == standardOutput {
		return "standard output"
	}
	return c.output
}
