package agents

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
)

const (
	// containerName is that of the agent's container, beside which a webhook may have put others.
	containerName = "taintd"
	// exitUsage is the status with which the agent refuses its flags or its configuration.
	exitUsage = 64
	// maxNamespaces bounds the requests that forged states can cause.
	maxNamespaces = 5
)

// Pods are the agent's pods, as far as they have been read. The zero value knows of none.
type Pods struct {
	byNode map[string][]apiclient.Pod
	// read has the namespaces that were read whole. The empty one stands for all.
	read []string
}

// Add records a pod, if it is one of the agent's.
func (p *Pods) Add(pod apiclient.Pod) {
	if !pod.RunsAgent() {
		return
	}
	if p.byNode == nil {
		p.byNode = map[string][]apiclient.Pod{}
	}
	p.byNode[pod.Spec.NodeName] = append(p.byNode[pod.Spec.NodeName], pod)
}

// MarkRead records that all the agent's pods of a namespace have been added, or with "" those of all.
func (p *Pods) MarkRead(namespace string) {
	p.read = append(p.read, namespace)
}

// Namespaces returns those in which the Nodes' states say that their agents' pods are.
func Namespaces(views []nodestate.View) []string {
	var namespaces []string
	for _, view := range views {
		namespace := podNamespace(view)
		isValid := len(validation.IsDNS1123Label(namespace)) == 0
		if isValid && !slices.Contains(namespaces, namespace) && len(namespaces) < maxNamespaces {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

func podNamespace(view nodestate.View) string {
	if view.State.Summary == nil {
		return ""
	}
	return view.State.Summary.PodNamespace
}

// troubleOn returns nil if a pod runs on the Node, or if the pods tell nothing of its agent.
func (p Pods) troubleOn(view nodestate.View) *Trouble {
	pods := p.byNode[view.Name]
	if len(pods) == 0 {
		namespace := podNamespace(view)
		wasRead := slices.Contains(p.read, namespace) || slices.Contains(p.read, "")
		if namespace == "" || !wasRead {
			return nil
		}
		return &Trouble{Cause: PodGone, Message: "the agent's pod is gone, and no other has come; look at the DaemonSet in the namespace " + namespace}
	}

	var trouble *Trouble
	for _, pod := range pods {
		trouble = troubleOfPod(pod)
		if trouble == nil {
			return nil
		}
	}
	return trouble
}

// troubleOfPod returns nil for a pod whose agent runs.
func troubleOfPod(pod apiclient.Pod) *Trouble {
	container := agentContainer(pod)
	if container.State.Running != nil || pod.IsReady() {
		return nil
	}
	ended := container.State.Terminated
	if ended == nil {
		ended = container.LastState.Terminated
	}
	if ended == nil {
		message := "the agent's pod has not started"
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" {
			message += " (" + waiting.Reason + ")"
		}
		return &Trouble{Cause: CannotStart, Since: pod.Created, Message: message + "; see its events"}
	}

	trouble := &Trouble{Since: ended.FinishedAt.Time}
	switch ended.ExitCode {
	case 0:
		trouble.Cause = Stopped
		trouble.Message = "the agent was stopped"
	case exitUsage:
		trouble.Cause = BadConfig
		trouble.Message = "the agent does not start: " + printedError(ended.Message)
	default:
		trouble.Cause = Crashing
		trouble.Message = fmt.Sprintf("the agent's pod has ended with status %d (%s); see kubectl logs --previous", ended.ExitCode, ended.Reason)
	}
	return trouble
}

// agentContainer returns the zero value if the kubelet has not told of the container yet.
func agentContainer(pod apiclient.Pod) apiclient.ContainerStatus {
	containers := pod.Status.Containers
	for _, container := range containers {
		if container.Name == containerName || len(containers) == 1 {
			return container
		}
	}
	return apiclient.ContainerStatus{}
}

// printedError finds the agent's error in the end of its log, which the kubelet keeps
// as the container's message:
//
//	{"level":"WARN","msg":"the Node was not told that the agent has ended, …"}
//	taintd: /etc/taintd/config.yaml:3: polcy: unknown key
func printedError(logEnd string) string {
	for line := range strings.Lines(logEnd) {
		if message, isError := strings.CutPrefix(line, "taintd: "); isError {
			return nodestate.ShortNote(strings.TrimSpace(message))
		}
	}
	return "its flags or its configuration have a mistake; see its log"
}
