package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// The host root is "/", since only root can run a program under another. So every check
// is off but the one that asks the stand-in for NVML. The reboot must stay off.
func TestTheAgentResetsAGPUWithNVMLClosed(t *testing.T) {
	t.Parallel()
	const taint = "taintd.io/gpu=ResetRequired:NoSchedule"
	sick := hosttest.GPUAddress(1)
	own := rig.StartInstalled(t, cluster.Options{APIOnly: true})
	own.Binary = plane.Binary
	rig.Must(t, own.InstallDrainPolicy(t.Context(), rig.DrainPolicy))
	n := own.FutureNode(t, "")
	rig.Must(t, own.CreateNode(t.Context(), cluster.NewNode(n.Name)))
	h := hosttest.New(t)
	h.Driver()
	h.Answer(hosttest.NVML{Count: 2, GPUs: map[int]hosttest.GPU{1: {Action: 1}}})

	var disabled []string
	for _, spec := range catalog.Checks() {
		if spec.Name != "gpu.recovery" {
			disabled = append(disabled, spec.Name+": {enabled: false}")
		}
	}
	// The program says what it was told, and ends when the test removes that file.
	const program = `echo "$TAINTD_CHECK $TAINTD_SUBJECT $TAINTD_REASON" >"$0"; while [ -e "$0" ]; do sleep 0.1; done`
	a := n.NewAgent("/", fmt.Sprintf("policy: {clearAfter: 0s}\nchecks: {%s}\ngpu: {library: %q}\nrepair: {drain: {enabled: true, after: 0s}, reset: {exec: [sh, -c, %q, %q]}}",
		strings.Join(disabled, ", "), h.Path(hosttest.Library), program, h.Path("resetting")))
	// The pod of the usual token would hold up the drain.
	a.Use(own.As(own.HostTokenFor(t, n.Name)))
	rig.Must(t, own.Client.Delete().Namespace(rig.Namespace).Resource("pods").Param("gracePeriodSeconds", "0").Do(t.Context()).Error())
	a.Start()

	rig.Await(t, "the program was told", "gpu.recovery "+sick+" ResetRequired\n", func() string {
		told, _ := os.ReadFile(h.Path("resetting"))
		return string(told)
	})
	rig.Await(t, "the check waits for the reset", true, func() bool { return strings.Contains(fmt.Sprint(a.Status().Findings), "Resetting") })
	n.Await(taint)

	h.Answer(hosttest.NVML{Count: 2})
	h.Remove("resetting")
	n.Await()
	n.WantHistory("", taint, "")
	rig.Await(t, "the strikes for a reset that helped", 1, func() int { return a.Status().Repair.Strikes })
}
