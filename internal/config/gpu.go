package config

import (
	"fmt"
	"strconv"

	"github.com/taintd/taintd/internal/units"
)

func (c *Config) decodeGPU(f field) {
	f.section("key", keys{
		"library": func(f field) {
			if f.node.Value != "" || len(f.node.Content) > 0 {
				c.GPU.Library = absolute(f)
			}
		},
		"expected": func(f field) {
			v, _ := f.value(units.Count)
			c.GPU.Expected = int(v.Count)
		},
	})
}

func (c *Config) gpuYAML() string {
	return fmt.Sprintf("gpu:\n  library: %s\n  expected: %d\n", strconv.Quote(c.GPU.Library), c.GPU.Expected)
}
