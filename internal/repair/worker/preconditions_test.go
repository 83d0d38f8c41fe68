package worker

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/repair"
)

func TestAnOrderIsWithdrawnWhenALabelThatChoosesProfilesHasChanged(t *testing.T) {
	job := Job{Node: &corev1.Node{}, SelectorLabels: []string{"pool"}}
	for label, want := range map[string]repair.Reason{"pool": repair.Withdrawn, "zone": ""} {
		relabelled := &corev1.Node{}
		relabelled.Labels = map[string]string{label: "a"}
		if got, _ := new(Worker).objection(job, relabelled); got != want {
			t.Errorf("with the label %s the objection is %q, want %q", label, got, want)
		}
	}
}
