package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/host/systemd"
	"github.com/taintd/taintd/internal/logging"
	"github.com/taintd/taintd/internal/nodestate"
)

// logFlushTimeout is how long a stopping agent waits for its last lines to be written.
const logFlushTimeout = time.Second

type runFlags struct {
	hostFlags
	listen     listenFlags
	nodeName   string
	kubeconfig string
	namespace  string
	logFormat  string
	logLevel   string
	dryRun     bool
	standalone bool
}

func newRun() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Probe this host and keep its Node's taints up to date",
		Long: "Probe this host and keep its Node's taints up to date.\n\n" +
			"It serves /metrics, /healthz, /readyz and /status, reloads the configuration when the\n" +
			"file changes or on SIGHUP, and leaves its taints in place when it stops.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	f.addTo(cmd)
	return cmd
}

// addTo adds every flag of the agent to a command.
func (f *runFlags) addTo(cmd *cobra.Command) {
	f.add(cmd)
	cli.AddKubeconfigFlag(cmd, &f.kubeconfig)
	flags := cmd.Flags()
	flags.StringVar(&f.nodeName, "node-name", "", "name of this host's Node (default: $NODE_NAME, else the host name)")
	flags.StringVar(&f.namespace, "namespace", "taintd", "namespace that the agent is installed in")
	f.listen.add(cmd)
	flags.BoolVar(&f.dryRun, "dry-run", false, "read the Node, and write nothing to the cluster")
	flags.BoolVar(&f.standalone, "standalone", false, "use no cluster; only serve metrics and status")
	cli.AddChoiceFlag(cmd, &f.logFormat, "log-format", "", "text or json", "text", "json")
	cli.AddChoiceFlag(cmd, &f.logLevel, "log-level", "", "info, warn or error", "info", "warn", "error")
}

// run checks the call, and runs the agent until ctx ends.
func (f *runFlags) run(ctx context.Context) error {
	if f.labels.isSet() && !f.standalone {
		return errors.New("--labels needs --standalone; with a cluster, the Node's own labels choose the profiles")
	}
	f.labels.fromNode = !f.standalone
	tuneRuntime()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// By default a write to a log pipe that has closed would end the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	log, err := f.openLog()
	if err != nil {
		return err
	}
	defer log.Flush(logFlushTimeout)
	f.labels.log = log.Logger

	d := f.newDaemon(log.Logger)
	d.hangups = hangups
	d.labels = f.labels.values
	d.systemd, err = systemd.Take()
	if err != nil {
		return err
	}
	d.config, d.root, err = f.load()
	if err != nil {
		d.noteExit(f, nodestate.NewExit(nodestate.BadConfig, err.Error(), time.Now()))
		return err
	}
	d.cluster, err = f.loadCluster(d.nodeName)
	if err != nil {
		return err
	}
	if err := f.listenAndRun(ctx, d); err != nil {
		d.noteExit(f, nodestate.NewExit(nodestate.CannotStart, err.Error(), time.Now()))
		return err
	}
	d.noteExit(f, nodestate.NewExit(nodestate.Stopped, "", time.Now()))
	log.Info("stopped; any taints stay in place")
	return nil
}

// newDaemon returns a daemon with what the flags alone tell.
func (f *runFlags) newDaemon(log *slog.Logger) *daemon {
	return &daemon{
		log:        log,
		configPath: f.config,
		nodeName:   cmp.Or(f.nodeName, os.Getenv("NODE_NAME"), hostName()),
		namespace:  f.namespace,
		kubeconfig: cmp.Or(f.kubeconfig, os.Getenv("KUBECONFIG")),
		dryRun:     f.dryRun,
	}
}

// listenAndRun returns an error only if the agent cannot start.
func (f *runFlags) listenAndRun(ctx context.Context, d *daemon) error {
	var err error
	d.endpoint, err = f.listen.open(ctx, d.log)
	if err != nil {
		return err
	}
	d.log.Info("starting", "version", version(), "node", d.nodeName, "mode", d.config.Mode, "listen", d.endpoint.listener.Addr().String())
	return d.run(ctx)
}

// openLog also makes it the log of the standard library and of client-go.
func (f *runFlags) openLog() (*logging.Log, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return nil, fmt.Errorf("--log-level: %q is not a level; use info, warn or error", f.logLevel)
	}
	log, err := logging.New(os.Stderr, f.logFormat, level)
	if err != nil {
		return nil, fmt.Errorf("--log-format: %w", err)
	}
	slog.SetDefault(log.Logger)
	klog.SetSlogLogger(log.Logger)
	return log, nil
}

// loadCluster returns the way to the cluster, or nil for an agent that stands alone.
func (f *runFlags) loadCluster(nodeName string) (*rest.Config, error) {
	if f.standalone {
		return nil, nil
	}
	if len(validation.IsDNS1123Subdomain(nodeName)) > 0 {
		return nil, fmt.Errorf("%q cannot be the name of a Node; set --node-name or NODE_NAME", nodeName)
	}
	return cli.LoadKubeconfig(f.kubeconfig, version())
}

// hostName is in lower case, as the kubelet registers it.
func hostName() string {
	// After an error the name is empty, which is refused where one is needed.
	name, _ := os.Hostname()
	return strings.ToLower(name)
}
