package chart

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/testing/helm"
	"github.com/taintd/taintd/internal/testing/rig"
)

const autoscaler = "status-taint.cluster-autoscaler.kubernetes.io/taintd-"

// objects has each document of a rendering by its kind and name.
func objects(t *testing.T, args ...string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, document := range documents(render(t, args...)) {
		object := parse[metav1.PartialObjectMetadata](t, document)
		all[object.Kind+"/"+object.Name] = document
	}
	return all
}

func parse[T any](t *testing.T, document string) (object T) {
	t.Helper()
	rig.Must(t, yaml.Unmarshal([]byte(document), &object))
	return object
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, words := range map[string]string{
		"mode=watch":                         "mode",
		"prometheusRule.runbookURL=wiki#a":   "runbookURL",
		"mood=observe":                       "mood",
		"daemonSet.tolerations=none":         "tolerations",
		"daemonSet.maxUnavailable=0":         "maxUnavailable",
		"metrics.port=70000":                 "port",
		"apiServer.host=https://api.invalid": "host",
		"apiServer.host=127.0.0.1:6443":      "host",
		"taintPrefix=example.com":            "taintPrefix",
		"taintPrefix=":                       "taintPrefix",
		"taintPrefix=a.io/' || true":         "taintPrefix",
		"taintPrefix=node.kubernetes.io/":    "would claim taints of Kubernetes",
		"taintPrefix=status-taint.cluster-autoscaler.kubernetes.io/":     "would claim taints of Kubernetes",
		"admissionPolicy.formerTaintPrefixes={k8s.io/}":                  "would claim taints of Kubernetes",
		"config.taintPrefix=example.com/":                                "set the value taintPrefix",
		"config.mode=observe":                                            "set the value mode",
		"config.startupTaint=example.com/new":                            "set the value startupTaint",
		"startupTaint=node.kubernetes.io/not-ready":                      "a key of Kubernetes itself",
		"config.formerStartupTaints[0]=taintd.io/disk":                   "like the taint of a check",
		"startupTaint=taintd.io/disk":                                    "like the taint of a check",
		"startupTaint=a.io/' || true":                                    "startupTaint",
		"config.polcy.evictAfter=never":                                  "'polcy' not allowed",
		"config.policy.evictAfter=nevr":                                  "a duration, such as",
		`config.checks.disk\.spcae.for=1s`:                               "disk.spcae",
		"plugins.configMap=a,plugins.volume.secret.secretName=b":         "not both",
		"namespace.name=kube-system":                                     "namespace.create",
		"drainRights.method=none":                                        "method",
		"config.repair.drain.enabled=true,admissionPolicy.enabled=false": "evicting the pods of every node",
		"metrics.tls=true":                                               "metrics.webConfigSecret",
		"podMonitor.enabled=true,daemonSet.enabled=false":                "no pods to scrape",
	} {
		// The error starts with the command, which has the words too.
		if _, err := template(t, "--set", values); err == nil || !strings.Contains(strings.Replace(err.Error(), values, "", 1), words) {
			t.Errorf("%s: got %v, want an error with %q", values, err, words)
		}
	}
}

func TestTheAgentReadsTheChartsConfiguration(t *testing.T) {
	t.Parallel()
	load := func(text string) *config.Config {
		path := filepath.Join(t.TempDir(), "config.yaml")
		rig.Must(t, os.WriteFile(path, []byte(text), 0o600))
		c, err := config.Load(path, catalog.Checks())
		rig.Must(t, err)
		return c
	}
	// Helm holds numbers as floats, and must not write this count as 2e+06.
	const rest = `{"budget": {"noSchedule": "20%", "noExecute": 2000000}, "disk": {"paths": ["/my: data"]}, "apiVersion": "taintd.io/v1"}`
	for want, values := range map[string][]string{
		"": nil,
		`{"mode": "observe", "taintPrefix": "` + autoscaler + `", ` + rest[1:]: {"--set", "mode=observe,taintPrefix=" + autoscaler, "--set-json", "config=" + rest},
	} {
		got := parse[corev1.ConfigMap](t, objects(t, values...)["ConfigMap/taintd"]).Data["config.yaml"]
		if a, b := load(got), load(want); a.Omission() != "" || a.Mode != b.Mode || a.TaintPrefix != b.TaintPrefix || a.Budget != b.Budget || !reflect.DeepEqual(a.Paths, b.Paths) {
			t.Errorf("%v gives:\n%s", values, got)
		}
	}
}

func TestThePodFollowsItsValues(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	var set appsv1.DaemonSet
	rig.Must(t, yaml.UnmarshalStrict([]byte(objects(t, "--set", "image.repository=registry.invalid:5000/taintd,image.digest="+digest+
		",image.pullSecrets={pull},metrics.port=9999,metrics.allAddresses=true,metrics.webConfigSecret=web,metrics.tls=true"+
		",daemonSet.extraArgs={--log-level=warn},daemonSet.extraEnv[0].name=HTTPS_PROXY,daemonSet.maxUnavailable=3"+
		`,daemonSet.podLabels.team=a,daemonSet.podLabels.app\.kubernetes\.io/name=other,daemonSet.podAnnotations.note=b`+
		",daemonSet.nodeSelector.gpu=yes,daemonSet.resources.limits=null,namespace.name=health"+
		",plugins.volume.image.reference=registry.invalid/plugins")["DaemonSet/taintd"]), &set))
	pod := set.Spec.Template
	c := pod.Spec.Containers[0]
	rig.Contains(t, strings.Join(c.Args, " "), "--listen=:9999", "--namespace=health", "--web-config-file=/etc/taintd-web/web.yaml", "--log-level=warn")
	for what, ok := range map[string]bool{
		"image":     c.Image == "registry.invalid:5000/taintd@"+digest && pod.Spec.ImagePullSecrets[0].Name == "pull",
		"probes":    c.Ports[0].ContainerPort == 9999 && c.LivenessProbe.HTTPGet.Scheme == "HTTPS" && c.ReadinessProbe.HTTPGet.Scheme == "HTTPS",
		"secret":    c.VolumeMounts[1].MountPath == "/etc/taintd-web" && pod.Spec.Volumes[1].Secret.SecretName == "web",
		"plugins":   c.VolumeMounts[4].MountPath == "/host/run/taintd-plugins" && pod.Spec.Volumes[4].Image.Reference == "registry.invalid/plugins",
		"labels":    pod.Labels["team"] == "a" && pod.Labels["app.kubernetes.io/name"] == "taintd" && pod.Annotations["note"] == "b",
		"nodes":     pod.Spec.NodeSelector["gpu"] == "yes" && pod.Spec.NodeSelector["kubernetes.io/os"] == "linux",
		"env":       c.Env[len(c.Env)-1].Name == "HTTPS_PROXY",
		"resources": c.Resources.Limits == nil && c.Resources.Requests != nil,
		"update":    set.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable.IntVal == 3,
	} {
		if !ok {
			t.Errorf("wrong %s in %+v", what, set)
		}
	}
}

func TestAnInstallForSystemdIsTheIdentityAlone(t *testing.T) {
	t.Parallel()
	shipped, err := os.ReadFile("../../deploy/rbac.yaml")
	rig.Must(t, err)
	got, want := objects(t, "--set", "daemonSet.enabled=false"), documents("---\n"+string(shipped))
	for _, document := range want {
		if object := parse[metav1.PartialObjectMetadata](t, document); got[object.Kind+"/"+object.Name] == "" {
			t.Errorf("it lacks the %s %s", object.Kind, object.Name)
		}
	}
	if len(got) != len(want) {
		t.Errorf("it has %d objects, and rbac.yaml has %d", len(got), len(want))
	}
}

func TestMonitoring(t *testing.T) {
	t.Parallel()
	all := objects(t, "--set", "podMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true,podMonitor.labels.release=prom"+
		",podMonitor.endpoint.scrapeTimeout=5s,podMonitor.endpoint.relabelings[0].targetLabel=site")
	file := func(name string) string {
		text, err := os.ReadFile(helm.Chart + "/files/" + name)
		rig.Must(t, err)
		return string(text)
	}
	type rules struct {
		Groups []struct{ Rules []map[string]any }
	}
	if got, want := parse[struct{ Spec rules }](t, all["PrometheusRule/taintd"]).Spec, parse[rules](t, file("alerts.yaml")); len(want.Groups) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the PrometheusRule has %+v", got)
	}
	dashboard := parse[corev1.ConfigMap](t, all["ConfigMap/taintd-dashboard"])
	if strings.TrimSpace(dashboard.Data["taintd.json"]) != strings.TrimSpace(file("dashboard.json")) || dashboard.Labels["grafana_dashboard"] != "1" {
		t.Errorf("the dashboard is %+v", dashboard)
	}

	type relabeling struct {
		TargetLabel, Replacement string
		SourceLabels             []string
	}
	monitor := parse[struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct {
				Port, ScrapeTimeout string
				Relabelings         []relabeling
			}
		}
	}](t, all["PodMonitor/taintd"])
	pod, endpoint := parse[appsv1.DaemonSet](t, all["DaemonSet/taintd"]).Spec.Template, monitor.Spec.PodMetricsEndpoints[0]
	if !reflect.DeepEqual(monitor.Spec.Selector.MatchLabels, pod.Labels) || endpoint.Port != pod.Spec.Containers[0].Ports[0].Name ||
		endpoint.ScrapeTimeout != "5s" || monitor.Metadata.Labels["release"] != "prom" {
		t.Errorf("the PodMonitor is %+v", monitor)
	}
	node := []string{"__meta_kubernetes_pod_node_name"}
	for _, want := range []relabeling{{"job", "taintd", nil}, {"node", "", node}, {"instance", "", node}, {"site", "", nil}} {
		if !slices.ContainsFunc(endpoint.Relabelings, func(r relabeling) bool { return reflect.DeepEqual(r, want) }) {
			t.Errorf("%+v is not in %+v", want, endpoint.Relabelings)
		}
	}
}
