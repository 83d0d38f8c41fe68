// Package keeper keeps the token of a running agent valid, and its kubeconfig up
// to date. It is for the kubeconfigs that package credentials issues.
//
// A Keeper has two loops, since the disk may be the fault, and must not hold up
// renewal. One loop renews the token, and each request uses the new one at once.
// The other saves that token in the file, or takes a newer one that an
// administrator has put there.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/credentials"
	"github.com/taintd/taintd/internal/kube"
)

// firstRetryDelay is the delay after the first failure of either loop. It then doubles.
const firstRetryDelay = 5 * time.Second

// Options is what a Keeper needs.
type Options struct {
	// Cluster was loaded from the kubeconfig at Path.
	Cluster *rest.Config
	Path    string
	// Base is what requests are made with, but for the token. The default is Cluster.
	Base *rest.Config
	// Node is the name of the agent's Node.
	Node string
	// DryRun neither renews nor saves. It still follows the file.
	DryRun bool
	Log    *slog.Logger
}

// A Keeper keeps one token valid.
type Keeper struct {
	Options
	client rest.Interface
	// save writes the file. Tests replace it.
	save func(context.Context, edit) error

	// inUse is the token that goes with each request.
	inUse atomic.Pointer[credentials.Token]
	// inFile is the token that the file was last seen to hold.
	inFile atomic.Pointer[credentials.Token]
	// refused is a token that the API server has refused, and not accepted since.
	refused atomic.Pointer[credentials.Token]

	// syncNeeded wakes the loop that syncs the file.
	syncNeeded chan struct{}
	// tokenReplaced tells the loop that renews that a token from the file is in use.
	tokenReplaced chan struct{}
}

// New returns a Keeper, or nil unless the kubeconfig holds a token that is bound to the Node.
func New(options Options) (*Keeper, error) {
	token, err := credentials.TokenOf(options.Cluster)
	if errors.Is(err, credentials.ErrNoNodeToken) {
		return nil, nil
	}
	if token.NodeName() != options.Node {
		options.Log.Error("the token is for another Node, and is not renewed; set NODE_NAME, or make a kubeconfig for this Node with taintd credentials",
			"token", token.NodeName(), "node", options.Node)
		return nil, nil
	}
	if !isKubeconfigOf(options.Path, options.Cluster) {
		// That is no reason to stop, since the token works until it expires.
		options.Log.Warn("the token is not renewed; name the regular file that holds it with --kubeconfig", "expires", token.Expires)
		return nil, nil
	}
	options.Path, err = filepath.Abs(options.Path)
	if err != nil {
		return nil, err
	}

	k := &Keeper{
		Options:       options,
		save:          applyInChild,
		syncNeeded:    make(chan struct{}, 1),
		tokenReplaced: make(chan struct{}, 1),
	}
	k.inUse.Store(token)
	k.inFile.Store(token)
	k.client, err = kube.NewClient(k.Config())
	return k, err
}

// isKubeconfigOf reports whether a file has a Node's token for the cluster.
func isKubeconfigOf(path string, cluster *rest.Config) bool {
	file, err := credentials.Read(path)
	return err == nil && sameServer(file.Config, cluster)
}

// Config returns a client configuration whose requests use whichever token is the latest.
func (k *Keeper) Config() *rest.Config {
	config := rest.CopyConfig(cmp.Or(k.Base, k.Cluster))
	config.BearerToken = ""
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return tokenTransport{keeper: k, next: next}
	})
	return config
}

// Expires returns when the token in the file runs out. That time stands still
// both when renewal fails and when saving does.
func (k *Keeper) Expires() time.Time {
	return k.inFile.Load().Expires
}

// Run runs both loops until ctx ends. It does not wait for the file's loop, which may hang.
func (k *Keeper) Run(ctx context.Context) {
	go k.syncLoop(ctx)
	if !k.DryRun {
		k.renewLoop(ctx)
	}
}
