package keeper

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/credentials"
)

const (
	// A token is renewed after a tenth of its life, within these bounds.
	renewalsPerLifetime = 10
	minRenewalInterval  = time.Minute
	maxRenewalInterval  = 24 * time.Hour

	// maxRenewalRetryDelay bounds the delay after a renewal has failed.
	maxRenewalRetryDelay = 5 * time.Minute
	// maxClockLag is how far behind the API server's this host's clock may be, and still be trusted.
	maxClockLag = time.Minute
)

// renewLoop renews the token whenever it is due, until ctx ends.
func (k *Keeper) renewLoop(ctx context.Context) {
	delay := dueIn(k.inUse.Load(), time.Now())
	retryDelays := renewalRetryDelays(k.inUse.Load())
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.tokenReplaced:
			delay = dueIn(k.inUse.Load(), time.Now())
			retryDelays = renewalRetryDelays(k.inUse.Load())
			continue
		case <-time.After(withJitter(delay)):
		}

		renewed, err := k.renew(ctx)
		if err != nil {
			delay = retryDelays.Step()
		} else {
			// This does not use dueIn, since a wall clock that is ahead would find every new token due.
			delay = renewalInterval(renewed)
			retryDelays = renewalRetryDelays(renewed)
		}
		// A new token is to be saved. After a failure, the file may have a better one.
		change.Signal(k.syncNeeded)
	}
}

// renew asks for a new token, and puts it in use. It logs its own failure.
func (k *Keeper) renew(ctx context.Context) (*credentials.Token, error) {
	old := k.inUse.Load()
	renewed, err := old.Renew(ctx, k.client)
	if err != nil {
		// tokenTransport has logged a token that was refused.
		if ctx.Err() == nil && !apierrors.IsUnauthorized(err) {
			k.Log.Warn("cannot renew the token; it is tried again", "expires", old.Expires, "error", err)
		}
		return nil, err
	}
	// A token that was taken from the file meanwhile stays in use.
	if k.inUse.CompareAndSwap(old, renewed) {
		k.Log.Info("token renewed", "expires", renewed.Expires)
	}
	return renewed, nil
}

// renewalRetryDelays returns the delays between attempts to renew a token. A
// token with a short life gets short ones.
func renewalRetryDelays(token *credentials.Token) backoff.Backoff {
	return backoff.Doubling(firstRetryDelay, min(maxRenewalRetryDelay, renewalInterval(token)))
}

// renewalInterval returns the age at which a token is renewed. That is early in
// its life, since what is left of it is how long the host may be switched off.
// The API server may have given it a shorter life than was asked for.
func renewalInterval(token *credentials.Token) time.Duration {
	interval := token.Expires.Sub(token.Issued) / renewalsPerLifetime
	return min(max(interval, minRenewalInterval), maxRenewalInterval)
}

// dueIn returns how soon to renew a token from a file, whose age only the wall clock can tell.
func dueIn(token *credentials.Token, now time.Time) time.Duration {
	age := now.Sub(token.Issued)
	// By a clock that is behind, the token may be of any age.
	if age < -maxClockLag {
		return 0
	}
	if age < 0 {
		age = 0
	}
	return max(renewalInterval(token)-age, 0)
}

// withJitter shortens a delay by up to a tenth, so that hosts which were set up
// together do not renew together.
func withJitter(delay time.Duration) time.Duration {
	return delay - rand.N(delay/10+1)
}
