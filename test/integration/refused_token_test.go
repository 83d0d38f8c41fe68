package integration

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/hosttest"
)

// A token that has expired or was revoked needs no more rights, so advice about those would mislead.
func TestARefusedTokenIsNotTakenForMissingRights(t *testing.T) {
	t.Parallel()
	a := plane.NewNode(t).NewAgent(hosttest.New(t).Root, "")
	a.Use(plane.As("no-such-token"))
	awaitProblem(t, a.Start(), "the API server does not accept these credentials")
}
