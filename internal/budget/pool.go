package budget

import (
	"crypto/sha256"
	"encoding/hex"
)

// A Pool is the Nodes that share a budget, as a label selector: "" for all of
// them, "label=value", or "!label" for those that lack the label.
type Pool string

// Pool returns the pool of a Node with these labels.
func (c Config) Pool(labels map[string]string) Pool {
	if c.PoolLabel == "" {
		return ""
	}
	if value, ok := labels[c.PoolLabel]; ok {
		return Pool(c.PoolLabel + "=" + value)
	}
	return Pool("!" + c.PoolLabel)
}

// hash stands for the pool in names and labels, which a selector does not fit.
func (p Pool) hash() string {
	sum := sha256.Sum256([]byte(p))
	return hex.EncodeToString(sum[:6])
}
