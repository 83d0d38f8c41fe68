package node

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/text"
)

const (
	eventQueueLength = 64
	eventAttempts    = 8
	// eventFlushTimeout is how long a stopping agent spends on Events that are still queued.
	eventFlushTimeout = time.Second

	// These keep two fields of an Event within the limits of the API server, in bytes.
	maxEventMessage  = 1000
	maxEventInstance = 128
)

// An eventSender delivers Events from a goroutine of its own, so that they delay no taint.
type eventSender struct {
	*client
	queue chan *corev1.Event
}

func newEventSender(c *client) *eventSender {
	return &eventSender{client: c, queue: make(chan *corev1.Event, eventQueueLength)}
}

// add queues an Event about a Node.
func (s *eventSender) add(n *corev1.Node, eventType, reason, message string) {
	s.enqueue(s.newEvent(n, eventType, reason, message))
}

func (s *eventSender) newEvent(n *corev1.Node, eventType, reason, message string) *corev1.Event {
	now := metav1.NewTime(s.Clock.Now())
	return &corev1.Event{
		// The name is chosen here, so that a retry cannot make a second Event.
		ObjectMeta:          metav1.ObjectMeta{Name: fmt.Sprintf("taintd.%x.%s", now.UnixNano(), rand.String(8))},
		InvolvedObject:      corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.UID},
		Type:                eventType,
		Reason:              reason,
		Message:             text.Cut(text.Plain(message), maxEventMessage),
		Source:              corev1.EventSource{Component: "taintd", Host: n.Name},
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
		ReportingController: "taintd.io/agent",
		ReportingInstance:   n.Name[:min(len(n.Name), maxEventInstance)],
	}
}

// enqueue never blocks. If the queue is full, the Event is dropped and counted.
func (s *eventSender) enqueue(event *corev1.Event) {
	select {
	case s.queue <- event:
	default:
		s.Counters.RequestFailed(opEvents)
	}
}

// run sends Events until ctx has ended and the queue is empty.
func (s *eventSender) run(ctx context.Context) {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	context.AfterFunc(ctx, func() { time.AfterFunc(eventFlushTimeout, stopSending) })
	for {
		select {
		case event := <-s.queue:
			if err := s.send(ctx, sending, event); err != nil {
				s.Log.Warn("an Event was not recorded", "event", event.Message, "error", err)
			}
		case <-ctx.Done():
			if len(s.queue) == 0 {
				return
			}
		}
	}
}

// send tries again after a failure, a limited number of times. In a storm each try
// waits for the agent's second turn, unless running ends.
func (s *eventSender) send(running, ctx context.Context, event *corev1.Event) error {
	var delays kube.RetryDelays
	for attempt := 1; ; attempt++ {
		if s.turns.inStorm() {
			s.sleep(running, nil, s.turns.secondTurn())
		}
		// The Events of an object with no namespace belong in "default".
		request := s.rest.Post().Namespace(metav1.NamespaceDefault).Resource("events")
		err := request.Timeout(requestTimeout).MaxRetries(0).Body(event).Do(ctx).Error()
		if err == nil || apierrors.IsAlreadyExists(err) {
			return nil
		}
		err = s.reportFailure(opEvents, "create Events about", err)
		if attempt == eventAttempts || isRejected(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-s.Clock.After(delays.Next(retryPace, err)):
		}
	}
}
