package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/helm"
	releases "github.com/taintd/taintd/internal/testing/release"
	"github.com/taintd/taintd/internal/testing/rig"
)

// TestPlatforms has its own cluster, with GKE's admission settings. Each part builds on the last.
func TestPlatforms(t *testing.T) {
	t.Parallel()
	admission, err := filepath.Abs("testdata/gke-admission.yaml")
	rig.Must(t, err)
	plane := startPlane(t, cluster.Options{AdmissionConfig: admission})
	t.Run("the command prints the schema", func(t *testing.T) { printTheSchema(t, plane) })
	_ = t.Run("GKE needs the quota", func(t *testing.T) { addTheQuota(t, plane) }) &&
		t.Run("a typo changes nothing", func(t *testing.T) { upgradeWithATypo(t, plane) }) &&
		t.Run("OpenShift's constraints", func(t *testing.T) { grantConstraints(t, plane) }) &&
		t.Run("the startup gate has its own key", func(t *testing.T) { nameTheGate(t, plane) })
}

// installWithoutQuota installs the last release, whose values have none of the later
// keys. It returns what an upgrade then needs to get the quota.
func installWithoutQuota(t *testing.T, plane *rig.Rig) (upgradeArgs []string) {
	if err := releases.CheckHistory(t.Context(), repository); err != nil {
		if releases.Required() {
			t.Fatal(err)
		}
		t.Log("SKIPPED the upgrade from a release:", err)
		release(t, plane, "--set", "resourceQuota.enabled=false")
		return []string{"--reset-values"}
	}
	sources, err := releases.Sources(t.Context(), repository, "af68b53")
	rig.Must(t, err)
	_, err = helm.Run(t, "install", "taintd", filepath.Join(sources, "deploy/chart"), "--kubeconfig", plane.Kubeconfig)
	rig.Must(t, err)
	return []string{"--reuse-values"}
}

// This cluster runs no quota controller, so the pod also shows that none waits for the quota's status.
func addTheQuota(t *testing.T, plane *rig.Rig) {
	n := cluster.NewNode("gke-node")
	n.Labels[corev1.LabelOSStable] = "linux"
	rig.Must(t, plane.CreateNode(t.Context(), n))
	nodesWithPods := func() string {
		return plane.MustKubectl(t, "get pods -n taintd -o jsonpath={.items[*].spec.nodeName}")
	}

	upgradeArgs := installWithoutQuota(t, plane)
	rig.Await(t, "the refusal", true, func() bool {
		messages := plane.MustKubectl(t, "get events -n taintd -o jsonpath={.items[*].message}")
		return strings.Contains(messages, "insufficient quota to match these scopes")
	})
	if got := nodesWithPods(); got != "" {
		t.Fatalf("with no quota there are pods on %s", got)
	}

	release(t, plane, upgradeArgs...)
	rig.Await(t, "the agent's pod", n.Name, nodesWithPods)
}

func upgradeWithATypo(t *testing.T, plane *rig.Rig) {
	_, err := helm.Run(t, "upgrade", "taintd", helm.Chart, "--kubeconfig", plane.Kubeconfig,
		"--reuse-values", "--set", "mode=observe", "--set", "config.polcy.evictAfter=never")
	if err == nil || !strings.Contains(err.Error(), "'polcy' not allowed") {
		t.Errorf("got %v, want the typo to be named", err)
	}
	rig.Contains(t, plane.MustKubectl(t, "get configmap taintd -n taintd -o jsonpath={.data}"), "mode: enforce")
}

// The API server decides on a right even if it does not serve the resource.
func grantConstraints(t *testing.T, plane *rig.Rig) {
	mayUse := func(name string) string {
		review := filepath.Join(t.TempDir(), "review.yaml")
		rig.Must(t, os.WriteFile(review, []byte(`
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
spec:
  user: system:serviceaccount:taintd:taintd
  resourceAttributes: {namespace: taintd, verb: use, group: security.openshift.io, resource: securitycontextconstraints, name: `+name+`}
`), 0o600))
		return plane.MustKubectl(t, "create -o jsonpath={.status.allowed} -f "+review)
	}
	if mayUse("privileged") == "true" {
		t.Fatal("the right is there by default")
	}
	release(t, plane, "--reuse-values", "--set", "openShift.scc=privileged")
	rig.Await(t, "the right", "true", func() string { return mayUse("privileged") })
	if mayUse("anyuid") == "true" {
		t.Error("the right covers other constraints too")
	}
}
