package node

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
)

// exitTries bounds the conflicts in one note, such as with the agent's own last write.
const exitTries = 3

// An ExitNote tells the Node that its agent has ended.
type ExitNote struct {
	Config *rest.Config
	// Name is the Node's.
	Name string
	Exit nodestate.Exit
	// BootID is the host's, and Self is this process.
	BootID string
	Self   nodestate.AgentID
	// IsRunning reports whether an agent on this host still runs.
	IsRunning func(nodestate.AgentID) bool
}

// Write adds the exit to the stored state, and changes nothing else. It writes
// nothing if the state tells as much already, or is that of an agent which runs.
func (e ExitNote) Write(ctx context.Context) error {
	client, err := kube.NewClient(e.Config)
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		n := &corev1.Node{}
		if err := client.Get().Resource("nodes").Name(e.Name).MaxRetries(0).Do(ctx).Into(n); err != nil {
			return fmt.Errorf("get Node %s: %w", e.Name, err)
		}
		stored, err := nodestate.ReadState(n)
		if err != nil {
			return err
		}
		if !e.belongsIn(stored) {
			return nil
		}
		err = e.patch(ctx, client, n)
		if !kube.PatchDidNotApply(err) || try == exitTries {
			return err
		}
	}
}

func (e ExitNote) belongsIn(stored nodestate.State) bool {
	if stored.Boot == e.BootID && stored.Agent != e.Self && e.IsRunning(stored.Agent) {
		return false
	}
	// A Node with no state shows as having no agent already, and may just have been cleaned up.
	failedToStart := e.Exit.Cause == nodestate.BadConfig || e.Exit.Cause == nodestate.CannotStart
	if stored.Version == 0 && !failedToStart {
		return false
	}
	return e.Exit.IsNewsTo(stored)
}

// patch fails unless the Node still has the state that n has.
func (e ExitNote) patch(ctx context.Context, client rest.Interface, n *corev1.Node) error {
	state, err := e.Exit.AddTo(n)
	if err != nil {
		return err
	}
	operations := []kube.Operation{kube.Test(kube.UIDPath, n.UID)}
	operations = append(operations, kube.TestKeys(kube.AnnotationsPath, n.Annotations, []string{nodestate.StateAnnotation})...)
	if len(n.Annotations) == 0 {
		operations = append(operations, kube.Add(kube.AnnotationsPath, map[string]string{}))
	}
	operations = append(operations, kube.Add(kube.KeyPath(kube.AnnotationsPath, nodestate.StateAnnotation), state))
	body, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	err = client.Patch(types.JSONPatchType).Resource("nodes").Name(e.Name).MaxRetries(0).Body(body).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("patch Node %s: %w", e.Name, err)
	}
	return nil
}
