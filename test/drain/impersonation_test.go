//go:build e2e

package drain

import (
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

// `make e2e` runs the suite again with constrained impersonation, which needs a newer API server.
var (
	findBinaries = cluster.FindNewest
	rights       = impersonationRights
)

func TestTheAPIServerIsTheNewest(t *testing.T) {
	rig.Contains(t, plane.MustKubectl(t, "get --raw /version"), cluster.NewestVersion)
}

func TestImpersonationReachesNothingButTheNodesPods(t *testing.T) {
	own := newHost(t)
	other := newHostOn(t, &plane, "-other")
	own.addPod("mine")
	other.addPod("theirs")
	asOwn := "system:node:" + own.name
	podsOn := func(h *host) string { return "/api/v1/pods?fieldSelector=spec.nodeName%3D" + h.name }
	rig.Must(t, own.get(asOwn, podsOn(own)))
	for what, err := range map[string]error{
		"list its pods as itself":     own.get("", podsOn(own)),
		"list all pods":               own.get(asOwn, "/api/v1/pods"),
		"list another Node's pods":    own.get(asOwn, podsOn(other)),
		"watch another Node's pods":   own.get(asOwn, podsOn(other)+"&watch=true&timeoutSeconds=1"),
		"read another Node's pod":     own.get(asOwn, "/api/v1/namespaces/"+other.name+"/pods/theirs"),
		"act as another Node":         own.get("system:node:"+other.name, podsOn(other)),
		"use the Node's other rights": own.get(asOwn, "/api/v1/services"),
	} {
		if err == nil || !strings.Contains(err.Error(), "is forbidden") {
			t.Errorf("%s: got %v, want a refusal", what, err)
		}
	}
}

func TestADrainGoesOnThroughAChangeOfItsRights(t *testing.T) {
	t.Parallel()
	fresh := newPlane(t)
	h := newHostOn(t, fresh, "")
	fresh.MustKubectl(t, "apply -f "+policyRights)
	h.addPod("first")
	h.await("")

	t.Log("The cluster has been upgraded. The old policies are still there, and do no harm.")
	fresh.MustKubectl(t, "apply -f "+impersonationRights)
	rig.Await(t, "the right to read every pod", false, func() bool { return h.get("", "/api/v1/pods") == nil })
	h.addPod("second")
	h.await("")
	h.wantPods("")
}
