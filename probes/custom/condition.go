package custom

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

var notInReason = regexp.MustCompile(`[^A-Za-z0-9]+`)

func nodeCondition(d check.Definition) check.Spec {
	return check.Spec{Name: d.Name, Kind: check.Measured, Every: fallbackEvery, Eager: true, New: func(env check.Env) probes.Probe {
		return check.Func(func(context.Context) []probes.Finding { return about(d.NodeCondition, measureCondition(env, d)) })
	}}
}

func measureCondition(env check.Env, d check.Definition) probes.Finding {
	conditions, err := env.Conditions()
	c, present := conditions[d.NodeCondition]
	said := strings.TrimSuffix(d.NodeCondition+" is "+c.Status+": "+cmp.Or(c.Message, c.Reason), ": ")
	switch {
	case errors.Is(err, check.ErrNoCluster):
		return check.Finding(probes.Skipped, "NoCluster", "with no cluster there is no Node to read")
	case errors.Is(err, check.ErrNotRead):
		return check.Waiting()
	case err != nil:
		return check.Finding(probes.Unknown, "NodeUnreadable", "%v", err)
	case !present:
		// Not unknown, or the taint would stay for good once a detector removes its condition.
		return check.Finding(probes.Skipped, "NoCondition", "the Node has no such condition; check the spelling, and that its detector runs here")
	case c.Status == d.FaultyWhen:
		return fault(d, cmp.Or(taintValue(c.Reason), taintValue(d.NodeCondition), "Condition"), said)
	case c.Status == "True", c.Status == "False":
		return check.Healthy("%s", said)
	}
	return check.Finding(probes.Unknown, "ConditionUnknown", "%s", said)
}

// taintValue makes another detector's reason one that the API server takes: with
// any other it would refuse every taint of the agent's. The result may be empty.
func taintValue(reason string) string {
	if len(validation.IsValidLabelValue(reason)) > 0 {
		var b strings.Builder
		for word := range strings.FieldsSeq(notInReason.ReplaceAllString(reason, " ")) {
			b.WriteString(strings.ToUpper(word[:1]) + word[1:])
		}
		reason = b.String()[:min(b.Len(), validation.LabelValueMaxLength)]
	}
	if reason == probes.NotReported { // the agent would wait for the check to report
		return ""
	}
	return reason
}
