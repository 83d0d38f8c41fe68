package keeper

import (
	"fmt"
	"net/http"
	"time"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/credentials"
)

// A tokenTransport puts the latest token on each request, and notices when it is refused.
type tokenTransport struct {
	keeper *Keeper
	next   http.RoundTripper
}

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token := t.keeper.inUse.Load()
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.Secret)
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusUnauthorized {
		t.keeper.onRefused(token)
	} else if response.StatusCode < http.StatusMultipleChoices {
		t.keeper.onAccepted(token)
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t tokenTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

// onAccepted logs that a token which was refused works again.
func (k *Keeper) onAccepted(token *credentials.Token) {
	if k.refused.CompareAndSwap(token, nil) {
		k.Log.Info("the API server accepts the token again")
	}
}

// onRefused logs the first refusal of a token. At each refusal it has the file
// read, where an administrator may have put a new token.
func (k *Keeper) onRefused(token *credentials.Token) {
	previous := k.refused.Swap(token)
	if previous != token {
		cause := "the API server refuses the token, as it does once the Node or the service account has been deleted or made anew"
		if time.Now().After(token.Expires) {
			cause = "the token has expired"
		}
		message := fmt.Sprintf("%s; no taint can change until an administrator runs `taintd credentials %s` and puts the result at %s", cause, k.Node, k.Path)
		k.Log.Error(message, "expires", token.Expires)
	}
	change.Signal(k.syncNeeded)
}
