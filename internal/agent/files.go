package agent

import "context"

// ReadFile reads a file in another process. A thread of the agent's own that
// hung on the file's disk would keep it from exiting, and so hold its port.
func (a *Agent) ReadFile(ctx context.Context, path string) (string, error) {
	return a.runner.ReadFile(ctx, path)
}
