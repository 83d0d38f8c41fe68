package keeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/credentials"
)

// maxSyncRetryDelay bounds the delay after the file could not be read or written.
const maxSyncRetryDelay = time.Minute

// These are the log messages for the ways in which a sync can fail.
const (
	problemUnreadable = "cannot read the kubeconfig; the token in memory stays in use"
	problemUnsaved    = "cannot save the renewed token; it is in use, and saving is tried again"
	problemForeign    = "the kubeconfig is no longer one that this agent can follow, and is left as it is; restart the agent to use it"
)

// syncLoop syncs the file each time it is woken, and tries again after a failure.
// It sleeps for as long as the token works and is saved.
func (k *Keeper) syncLoop(ctx context.Context) {
	retryDelays := backoff.Doubling(firstRetryDelay, maxSyncRetryDelay)
	// retry is nil unless the last sync failed.
	var retry <-chan time.Time
	// A problem is logged once, however long it lasts.
	var loggedProblem string
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.syncNeeded:
		case <-retry:
		}

		problem, err := k.syncFile(ctx)
		if err == nil || ctx.Err() != nil {
			retry = nil
			retryDelays = backoff.Doubling(firstRetryDelay, maxSyncRetryDelay)
			loggedProblem = ""
			continue
		}
		if problem != loggedProblem {
			k.Log.Error(problem, "kubeconfig", k.Path, "error", err)
			loggedProblem = problem
		}
		retry = time.After(retryDelays.Step())
	}
}

// syncFile takes a token that someone has put in the file, or else saves the one
// in use. With an error it returns the message to log.
func (k *Keeper) syncFile(ctx context.Context) (problem string, err error) {
	file, err := credentials.Read(k.Path)
	switch {
	case errors.Is(err, credentials.ErrNoNodeToken):
		return problemForeign, err
	case err != nil:
		return problemUnreadable, err
	case !sameServer(file.Config, k.Cluster):
		return problemForeign, errors.New("its server or certificate authority has changed")
	case file.Token.NodeName() != k.Node:
		return problemForeign, fmt.Errorf("its token is for Node %s", file.Token.NodeName())
	}

	inUse := k.inUse.Load()
	fileHasChanged := file.Token.Secret != k.inFile.Load().Secret
	k.inFile.Store(file.Token)
	if file.Token.Secret == inUse.Secret {
		return "", nil
	}
	if fileHasChanged && k.isBetter(file.Token, inUse) {
		k.inUse.Store(file.Token)
		k.Log.Info("the kubeconfig has a new token, which is now in use", "expires", file.Token.Expires)
		change.Signal(k.tokenReplaced)
		return "", nil
	}
	if k.DryRun {
		return "", nil
	}
	if err := k.saveToken(ctx, file, inUse); err != nil {
		return problemUnsaved, err
	}
	return "", nil
}

// isBetter reports whether a token from the file should replace the one in use.
// An older token is most likely a stale copy that configuration management has
// put back. It is worth a try only if the API server refuses the one in use.
func (k *Keeper) isBetter(fromFile, inUse *credentials.Token) bool {
	isOlder := fromFile.Issued.Before(inUse.Issued)
	return !isOlder || k.refused.Load() == inUse
}

// saveToken puts a token in place of the file's. All else in the file stays as its owner wrote it.
func (k *Keeper) saveToken(ctx context.Context, file *credentials.Kubeconfig, token *credentials.Token) error {
	after := bytes.ReplaceAll(file.Data, []byte(file.Token.Secret), []byte(token.Secret))
	if bytes.Equal(after, file.Data) {
		return errors.New("the token in the file is not on one line")
	}
	if err := k.save(ctx, edit{Path: []byte(k.Path), Before: file.Data, After: after}); err != nil {
		return err
	}
	k.inFile.Store(token)
	return nil
}

// sameServer reports whether two configurations name one API server, and verify it in the same way.
func sameServer(a, b *rest.Config) bool {
	return a.Host == b.Host &&
		a.CAFile == b.CAFile &&
		bytes.Equal(a.CAData, b.CAData) &&
		a.ServerName == b.ServerName &&
		a.Insecure == b.Insecure
}
