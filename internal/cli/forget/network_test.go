package forget

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/nodestate"
)

func TestWhatAClearForgetsOfRDMAPorts(t *testing.T) {
	for reason, want := range map[string]string{
		"PortDown":    "that the port has been active",
		"PortMissing": "fewer ports count as normal",
		"PortSlow":    "the slower rate counts as normal",
		"TooFewPorts": "unless it is still measured",
	} {
		n := &corev1.Node{}
		n.Annotations = map[string]string{nodestate.StateAnnotation: `{"version":1,"tracks":[
			{"check":"network.rdma","subject":"0000:40:00.0/1","held":"critical","reason":"` + reason + `"},
			{"check":"network.rdma","subject":"host","memo":"{}"}]}`}
		list := On(nodestate.Parse(n), []string{"network"})
		page := Describe([]NodeList{{Node: "a", List: list}}, "taintd")
		if len(list.Items) != 2 || !strings.Contains(page, want) || !strings.Contains(page, "which RDMA ports have been active") {
			t.Errorf("the listing for %s should have two items, and say %q:\n%s", reason, want, page)
		}
	}
}

func TestWhatAClearForgetsOfLinks(t *testing.T) {
	n := &corev1.Node{}
	n.Annotations = map[string]string{nodestate.StateAnnotation: `{"version":1,"tracks":[
		{"check":"network.link","subject":"0000:3b:00.0/0","held":"critical","reason":"LinkDown"},
		{"check":"network.link","subject":"host","memo":"{}"}]}`}
	list := On(nodestate.Parse(n), []string{"network"})
	page := Describe([]NodeList{{Node: "a", List: list}}, "taintd")
	if len(list.Items) != 2 || !strings.Contains(page, "it counts as not in use") || !strings.Contains(page, "which links have had a carrier") {
		t.Errorf("the listing should have the link and the memo:\n%s", page)
	}
}
