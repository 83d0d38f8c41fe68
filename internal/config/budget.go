package config

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/budget"
)

func (c *Config) decodeBudget(f field) {
	limit := func(into *budget.Limit) func(field) {
		return func(f field) {
			if typed, ok := f.scalar(); ok {
				if err := into.UnmarshalText([]byte(typed)); err != nil {
					f.fail("%v", err)
				}
			}
		}
	}
	if f.node.Value == "" && len(f.node.Content) == 0 {
		return
	}
	f.section("key", keys{
		"noSchedule": limit(&c.Budget.NoSchedule),
		"noExecute":  limit(&c.Budget.NoExecute),
		"poolLabel": func(f field) {
			c.Budget.PoolLabel, _ = f.scalar()
			if c.Budget.PoolLabel != "" && len(validation.IsQualifiedName(c.Budget.PoolLabel)) > 0 {
				f.fail("%q is not the key of a label; name one such as topology.kubernetes.io/zone, with no value", c.Budget.PoolLabel)
			}
		},
	})
}

func (c *Config) budgetYAML() string {
	return fmt.Sprintf("budget:\n  noSchedule: %s\n  noExecute: %s\n  poolLabel: %s\n", c.Budget.NoSchedule, c.Budget.NoExecute, strconv.Quote(c.Budget.PoolLabel))
}
