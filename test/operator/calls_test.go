package operator

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestWrongCallsSayWhatToDo(t *testing.T) {
	t.Parallel()
	n := newNode(t, "spelling.example.com", "spelling")
	bind(t, "spelling-7f9c", n.Name)
	proxy, unreachable := proxied(t, &plane)
	proxy.SetDown(true)
	for code, calls := range map[int]map[string]string{
		64: {
			"pause":                                 "-l SELECTOR or --all",
			"resume":                                "-l SELECTOR or --all",
			"explain node":                          "-l SELECTOR or --all",
			"explain pod":                           "name a pod",
			"explain spelling":                      "explain node NAME",
			"pause --selector=":                     "--selector is empty",
			"cleanup --selector=":                   "--selector is empty",
			"pause a --all":                         "in one way",
			"pause --fleet a":                       "takes no Node, -l or --all",
			"pause --fleet --all":                   "takes no Node, -l or --all",
			"resume --fleet -l a=b":                 "takes no Node, -l or --all",
			"pause --fleet --release":               "use --all --release",
			"pause --fleet --for 0s":                "at least 1s",
			"pause --fleet -o yaml":                 "table or json",
			"pause --fleet=false":                   "-l SELECTOR or --all",
			"cleanup --taint-prefix kubernetes.io/": "would claim taints of Kubernetes",
			"status -l a=b=c":                       "not a label selector",
			"pause a --for 2":                       "has no unit",
			"pause a --for 0s":                      "at least 1s",
			"pause a --for=":                        "--for",
			"history --since 7":                     "has no unit",
			"history a -l b=c":                      "in one way",
			"audit -o yaml":                         "table or json",
			"explain node a --taint k=v":            "key=value:Effect",
			"explain node a --taint k=v:Noschedule": "NoSchedule, PreferNoSchedule or NoExecute",
			"explain node a --taint =v:NoSchedule":  "key of a taint",
			"clear " + n.Name + " ntp":              "no check or group",
			"pause node/":                           "cannot be the name of a Node",
			"status a/b":                            "cannot be the name of a Node",
			"explain pod shop/":                     "is not NAME or NAMESPACE/NAME",
			"explain pod /cart":                     "is not NAME or NAMESPACE/NAME",
			"cleanup -n Bad/ns":                     "cannot be the name of a namespace",
			"status --context nowhere":              `context "nowhere" does not exist`,
		},
		1: {
			"status spelling":                          `did you mean "spelling.example.com"?`,
			"pause " + n.Name + " speling.example.com": `did you mean "spelling.example.com"?`,
			"clear xyzzy":                              "kubectl get nodes",
			"cleanup -l team=nobody":                   "--show-labels",
			"explain pod spelling":                     `did you mean "spelling-7f9c"?`,
			"explain pod spelling-7f9c -n kube-system": "name its namespace with -n",
			// A short --timeout also ends the wait for an API server that does not answer.
			"clear a --timeout 12s " + unreachable: "?timeout=12s",
			"pause --fleet " + unreachable:         "the fleet was not paused: no answer from the cluster",
			"status --token wrong":                 "log in again",
			"status --as nobody":                   "you may not list nodes; ask for a role",
			"pause " + n.Name + " " + unreachable:  "no answer from the cluster",
		},
	} {
		for call, want := range calls {
			if r := taintd(t, strings.Fields(call)...); r.code != code || !strings.Contains(r.complaints, want) {
				t.Errorf("taintd %s: %+v, want exit %d with %q", call, r, code, want)
			}
		}
	}
	equal(t, "annotations after a call with one wrong name", len(n.Get().Annotations), 0)
}

func TestAWrongNamespaceDoesNotPassForAnEmptyOne(t *testing.T) {
	t.Parallel()
	_, n, _ := sick(t, "misplaced", "misplaced", fatal("evictAfter: never"))
	n.Await(noSchedule)
	for call, want := range map[string]string{
		"explain node":      "only the namespace typo was read",
		"status":            "misplaced: tainted, but the namespace typo has no slot",
		"cleanup --dry-run": "misplaced: tainted, but the namespace typo has no slot",
	} {
		rig.Contains(t, succeed(t, append(strings.Fields(call), n.Name, "-n", "typo")...).complaints, want)
	}
	equal(t, "warnings with the right namespace", succeed(t, "status", n.Name, "-n", "taintd").complaints, "")
}

// grant gives a user some verbs on a resource, in the whole cluster unless a --namespace flag follows.
func grant(t *testing.T, user, verbs, resource string, namespace ...string) {
	t.Helper()
	verb, _, _ := strings.Cut(verbs, ",")
	name, kind := user+"-"+verb+"-"+resource, "clusterrole"
	if len(namespace) > 0 {
		kind = "role"
	}
	kubectl(t, append([]string{"create", kind, name, "--verb", verbs, "--resource", resource}, namespace...)...)
	kubectl(t, append([]string{"create", kind + "binding", name, "--" + kind, name, "--user", user}, namespace...)...)
	rig.Await(t, "the right", true, func() bool {
		_, err := plane.Kubectl(t.Context(), append([]string{"auth", "can-i", verb, resource, "--as", user}, namespace...)...)
		return err == nil
	})
}

func TestEachMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	n := newNode(t, "guarded", "guarded", corev1.Taint{Key: "taintd.io/disk", Effect: "NoSchedule"})
	bind(t, "guarded", n.Name)
	allow := func(verbs, resource string, namespace ...string) {
		grant(t, "viewer", verbs, resource, namespace...)
	}
	expect := func(code int, call string, words ...string) {
		t.Helper()
		r := taintd(t, append(strings.Fields(call), "--as", "viewer")...)
		equal(t, call, r.code, code)
		rig.Contains(t, r.out+r.complaints, words...)
	}
	allow("get,list", "nodes")
	expect(0, "status guarded", "taintd.io/disk:NoSchedule", "warning: the budget is not shown", "which -n names")
	expect(1, "cleanup guarded", "you may not list leases in all namespaces")
	expect(1, "pause guarded", "you may not get and patch nodes")
	expect(1, "clear guarded", "you may not get and patch nodes")
	expect(1, "explain node guarded", "you may not list pods in all namespaces", "With -n")
	expect(1, "audit", "you may not list daemonsets in all namespaces")
	allow("list", "leases", "--namespace=taintd")
	expect(0, "status guarded", "slots were sought only in taintd")
	allow("list", "pods", "--namespace=default")
	expect(0, "explain node guarded -n default --taint k:NoExecute", "evicted at once", "you may not list poddisruptionbudgets in the namespace default")

	// The taints come off all the same, and the state stays to say whose the conditions are.
	n.Edit(func(n *corev1.Node) { n.Annotations = map[string]string{"taintd.io/state": `{"version":1}`} })
	kubectl(t, "patch", "node", n.Name, "--subresource=status", "-p", `{"status":{"conditions":[{"type":"DiskUnhealthy","status":"True"}]}}`)
	allow("patch", "nodes")
	expect(1, "cleanup guarded", "you may not patch nodes/status", "the agent's pods were not looked for")
	equal(t, "what is left", traces(t, n), "[] [DiskUnhealthy Ready] [taintd.io/state] []")
}

func TestAsAKubectlPlugin(t *testing.T) {
	t.Parallel()
	n, dir := newNode(t, "plugged", "plugged"), t.TempDir()
	binaries, err := cluster.FindBinaries(t.Context())
	rig.Must(t, err)
	program, err := exec.LookPath(binaries["kubectl"])
	rig.Must(t, err)
	for name, target := range map[string]string{"kubectl": program, "kubectl-taintd": plane.Binary, "kubectl_complete-taintd": plane.Binary} {
		rig.Must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	for call, want := range map[string]string{
		"taintd status " + n.Name + " --context local": "1 Node: 0 tainted",
		"taintd --help":              "kubectl taintd [command]",
		"taintd explain node --help": "kubectl taintd explain node NODE",
		"taintd pause":               "see kubectl taintd pause --help",
		"__complete taintd res":      "resume",
	} {
		r := run(t, filepath.Join(dir, "kubectl"), strings.Fields(call)...)
		rig.Contains(t, r.out+r.complaints, want)
		if strings.Contains(r.out, "Probe this host") {
			t.Errorf("kubectl %s offers a command for hosts", call)
		}
	}
}

const hostile = "a\x1b]0;title\a\r\n\tb\x7f\u009b2J\u202ec"

// harmless runs a call in both formats, and returns all that it printed.
func harmless(t *testing.T, args ...string) (all string) {
	t.Helper()
	for _, format := range []string{"table", "json"} {
		r := taintd(t, append(args, "-o", format)...)
		all += r.out + r.complaints
		if strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("taintd %q prints %q", args, all)
		}
	}
	return all
}

func TestControlCharactersFromANodeStayText(t *testing.T) {
	t.Parallel()
	n := newNode(t, "hostile", "hostile", corev1.Taint{Key: "taintd.io/disk", Value: "Bad", Effect: "NoSchedule"}, corev1.Taint{Key: "taintd.io/gpu", Value: "Bad", Effect: "NoSchedule"})
	quoted, err := json.Marshal(hostile)
	rig.Must(t, err)
	fill := strings.NewReplacer("$", string(quoted)).Replace
	n.Edit(func(n *corev1.Node) {
		n.Annotations = map[string]string{"taintd.io/pause": hostile, "taintd.io/state": fill(`{"version":1,
			"tracks":[{"check":"disk.errors","subject":$,"held":"critical","reason":"Bad","holds":[{"status":"critical","reason":"Bad","message":$}]}],
			"outlook":{"mode":$,"prefix":$,"custom":[$],"budget":{"noSchedule":"1","noExecute":"1","poolLabel":$},
			"next":[{"group":"disk","action":$}],"waiting":[{"effect":$,"reason":$}]}}`)}
	})
	kubectl(t, "patch", "node", n.Name, "--subresource=status", "-p", fill(`{"status":{"conditions":[
		{"type":"GPUUnhealthy","status":"True","reason":"Bad","message":$}, {"type":"taintd.io/\u001b[2J","status":"True"}]}}`))
	apply(t, fill(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"hostile","finalizers":["example.com/keep"],
		"ownerReferences":[{"apiVersion":"example.com/v1","kind":$,"name":$,"uid":"1","controller":true}]},
		"spec":{"nodeName":"hostile","containers":[{"name":"main","image":"none"}],"tolerations":[{"operator":"Exists"}],
		"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"k","operator":"Exists"}]}]}}}}}`))

	for _, call := range []string{"status hostile", "explain node hostile", "audit hostile", "cleanup hostile --dry-run"} {
		rig.Contains(t, harmless(t, strings.Fields(call)...), `\x1b`, `\u001b`)
	}
	harmless(t, "explain", "pod", "hostile", "hostile")
	harmless(t, "clear", "hostile", "nope")
	harmless(t, "status", hostile)
	equal(t, "the reason, once parsed", ask[status.Report](t, "status", n.Name).Nodes[0].Pause.Reason, hostile)
}
