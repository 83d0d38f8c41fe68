package config

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/budget"
)

func (c *Config) budgetKeys() keySpecs {
	return keySpecs{
		"noSchedule": {"How many nodes may have NoSchedule: a count, or a share of the pool.", intoBudgetLimit(&c.Budget.NoSchedule)},
		"noExecute":  {"How many nodes may have NoExecute: a count, or a share of the pool.", intoBudgetLimit(&c.Budget.NoExecute)},
		"repair":     {"How many nodes may be under repair: a count, or a share of the pool.", intoBudgetLimit(&c.Budget.Repair)},
		"poolLabel":  {"The key of a Node label. Each of its values has a budget of its own.", valueType{c.decodePoolLabel, labelKeySchema}},
	}
}

// BudgetInForce returns the budget, with no repair slots if the drain is off. The
// Node's state records it, and so tells an operator which pools have a repair budget.
func (c *Config) BudgetInForce() budget.Config {
	inForce := c.Budget
	if !c.Repair.Drain.Enabled {
		inForce.Repair = budget.Limit{}
	}
	return inForce
}

// intoBudgetLimit takes a count of nodes, or a share of the pool.
func intoBudgetLimit(target *budget.Limit) valueType {
	decode := func(f field) {
		typed, ok := f.decodeString()
		if !ok {
			return
		}
		if err := target.UnmarshalText([]byte(typed)); err != nil {
			f.fail("%v", err)
		}
	}
	return valueType{decode, countOrShareSchema}
}

func (c *Config) decodePoolLabel(f field) {
	label, _ := f.decodeString()
	c.Budget.PoolLabel = label
	if !isPoolLabel(label) {
		f.fail("%q is not the key of a label; name one such as topology.kubernetes.io/zone, with no value", label)
	}
}

// isPoolLabel reports whether text is the key of a label, or empty.
func isPoolLabel(text string) bool {
	return text == "" || len(validation.IsQualifiedName(text)) == 0
}
