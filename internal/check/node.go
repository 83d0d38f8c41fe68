package check

import "errors"

// A Condition is one of the Node's.
type Condition struct{ Status, Reason, Message string }

// Why the Node cannot be seen, besides an error of the API server's.
var (
	ErrNoCluster = errors.New("there is no cluster")
	ErrNotRead   = errors.New("the Node has not been read yet")
)
