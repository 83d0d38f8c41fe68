package drain

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/text"
)

const (
	// budgetCause is policy/v1's DisruptionBudgetCause.
	budgetCause = "DisruptionBudget"
	// longestMessage bounds what a webhook or a policy can put into the Node's state.
	longestMessage = 200
)

var (
	whyNamespaceEnds = explanation{reason: "NamespaceTerminating", message: "Its namespace is being deleted, and the pod with it."}
	whyTwoBudgets    = explanation{
		reason: "SeveralBudgets", blocks: true,
		message: "More than one disruption budget selects it, and Kubernetes evicts no such pod.",
	}
)

// An attempt is how the last eviction of a pod went.
type attempt struct {
	why explanation
	// seemedGone is true if the answer was one that a vanished pod gets.
	seemedGone bool
	retryAt    time.Time
}

// after returns the attempt that follows from the answer to another eviction. An answer
// that is not about this pod, such as overload, is returned as an error.
func (last attempt) after(answer error) (attempt, error) {
	switch {
	case answer == nil:
		return attempt{why: whyTerminating}, nil
	case apierrors.HasStatusCause(answer, budgetCause):
		// This is a 429, and at times a 403.
		return attempt{why: whyBudget(answer)}, nil
	case apierrors.HasStatusCause(answer, corev1.NamespaceTerminatingCause):
		return attempt{why: whyNamespaceEnds}, nil
	case apierrors.IsInternalError(answer) && says(answer, "more than one PodDisruptionBudget"):
		return attempt{why: whyTwoBudgets}, nil
	case says(answer, "admission webhook"), says(answer, "failed calling webhook"):
		// A webhook picks its own code. Some answer 429 while they move the pod's work.
		return last.refused(answer), nil
	case apierrors.IsNotFound(answer), apierrors.IsConflict(answer), apierrors.IsInvalid(answer):
		// The pod is gone (404), another has its name (409), or the admission policy found
		// no pod (422). Only the next list can confirm that. If it does not, this is a refusal.
		if !last.seemedGone {
			return attempt{why: whyEvicting, seemedGone: true}, nil
		}
		return last.refused(answer), nil
	case apierrors.IsForbidden(answer), apierrors.IsBadRequest(answer):
		return last.refused(answer), nil
	default:
		return last, answer
	}
}

// refused keeps the words of the first refusal. Later ones may differ by a time or an
// ID, and each change is a write to the Node.
func (last attempt) refused(answer error) attempt {
	const reason = "Refused"
	if last.why.reason != reason {
		// The cause is at the end of such a message.
		message := answer.Error()
		if _, cause, found := strings.Cut(message, " is forbidden: "); found {
			message = cause
		}
		last.why = explanation{reason: reason, blocks: true, message: text.Cut(text.Plain("Its eviction was refused: "+message), longestMessage)}
	}
	return last
}

// whyBudget takes only the budget's name from the answer, since the counts there keep changing:
//
//	The disruption budget web needs 2 healthy pods and has 2 currently
func whyBudget(answer error) explanation {
	cause, _ := apierrors.StatusCause(answer, budgetCause)
	budget := "Its disruption budget"
	if rest, found := strings.CutPrefix(cause.Message, "The disruption budget "); found {
		name, _, _ := strings.Cut(rest, " ")
		budget = "The disruption budget " + name
	}
	message := fmt.Sprintf("%s allows no eviction now.", budget)
	return explanation{reason: budgetCause, blocks: true, message: text.Cut(text.Plain(message), longestMessage)}
}

func says(answer error, words string) bool {
	return strings.Contains(answer.Error(), words)
}

// lacksRights reports whether an error is the authorizer's 403. Only its words tell it from that of admission:
//
//	pods is forbidden: User "x" cannot list resource "pods" in API group "" at the cluster scope
func lacksRights(err error) bool {
	return apierrors.IsForbidden(err) && says(err, `is forbidden: User "`) && says(err, `" cannot `)
}
