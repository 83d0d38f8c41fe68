package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/taintd/taintd/internal/kube"
)

const (
	// requestTimeout leaves room for an admission webhook, which has 10 s by default.
	requestTimeout = 30 * time.Second
	// evictionLabel marks the agent's Evictions for the admission policy.
	evictionLabel = "taintd.io/eviction"
)

// ErrMissingRights is wrapped by the error of a request that the agent may not make.
var ErrMissingRights = errors.New("the drain's rights are missing")

// A source is where the API server reads a list from.
type source int

const (
	cached source = iota
	consistent
)

// api makes the requests about one Node's pods.
type api struct {
	client   *rest.RESTClient
	nodeName string
	// asSelf is true while the agent's own account has the rights. Otherwise it acts
	// as its Node, by constrained impersonation.
	asSelf atomic.Bool
	// serverTime is the Date of the latest answer, in Unix seconds.
	serverTime atomic.Int64
}

func newAPI(config *rest.Config, nodeName string) (*api, error) {
	a := &api{nodeName: nodeName}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return dateReader{next: next, into: &a.serverTime}
	})
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	a.client = client
	return a, nil
}

// A dateReader notes the Date of each answer, since client-go shows no headers.
type dateReader struct {
	next http.RoundTripper
	into *atomic.Int64
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		d.into.Store(date.Unix())
	}
	return response, nil
}

// open sends a request in the way that was last allowed, and then in the other. So the
// agent needs no setting, and follows a change of the rights in the middle of a drain.
// right is what the request needs, for the error.
func (a *api) open(ctx context.Context, right string, build func() *rest.Request) (io.ReadCloser, error) {
	first := a.asSelf.Load()
	for _, asSelf := range []bool{first, !first} {
		// client-go would wait out a disruption budget's Retry-After, and hold up the other pods.
		request := build().MaxRetries(0)
		if !asSelf {
			request.SetHeader(transport.ImpersonateUserHeader, "system:node:"+a.nodeName)
		}
		body, err := request.Stream(ctx)
		if lacksRights(err) {
			continue
		}
		if err == nil {
			a.asSelf.Store(asSelf)
		}
		return body, err
	}
	return nil, fmt.Errorf("%w: the agent may not %s, as itself or as its Node; set the chart's drainRights.enabled, "+
		"or apply deploy/drain.yaml (before Kubernetes 1.36, deploy/drain-policy.yaml)", ErrMissingRights, right)
}

// getPods starts a request for the Node's pods that have not finished.
func (a *api) getPods() *rest.Request {
	selector := "spec.nodeName=" + a.nodeName + ",status.phase!=Succeeded,status.phase!=Failed"
	return a.client.Get().Resource("pods").Param("fieldSelector", selector)
}

func (a *api) list(ctx context.Context, from source) (podList, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := a.open(ctx, "list pods", func() *rest.Request {
		if from == cached {
			return a.getPods().Param("resourceVersion", "0")
		}
		return a.getPods()
	})
	if err != nil {
		return podList{}, err
	}
	defer body.Close()
	seconds := a.serverTime.Load()
	if seconds == 0 {
		return podList{}, errors.New("the answer has no Date header, which the drain takes its time from; a proxy must pass it on")
	}
	list, err := decodeList(body)
	list.serverTime = time.Unix(seconds, 0)
	return list, err
}

// awaitChange returns once a pod has ended, arrived or begun to terminate since a version.
func (a *api) awaitChange(ctx context.Context, version string) error {
	body, err := a.open(ctx, "watch pods", func() *rest.Request {
		return a.getPods().Param("watch", "true").Param("resourceVersion", version)
	})
	if err != nil {
		return err
	}
	defer body.Close()
	decoder := json.NewDecoder(body)
	for {
		var event struct {
			Type   watch.EventType
			Object pod
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		if event.Type == watch.Error {
			return errors.New("the API server ended the watch")
		}
		matters := event.Type != watch.Modified || event.Object.isTerminating()
		if matters && !event.Object.belongsToNode() {
			return nil
		}
	}
}

// An eviction is policy/v1's Eviction, whose package would add to every node's memory.
type eviction struct {
	metav1.TypeMeta
	Metadata      metav1.ObjectMeta    `json:"metadata"`
	DeleteOptions metav1.DeleteOptions `json:"deleteOptions"`
}

// evict names the pod's UID, so that it never hits a new pod of the same name.
func (a *api) evict(ctx context.Context, p judgedPod) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	encoded, err := json.Marshal(eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		Metadata:      metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, Labels: map[string]string{evictionLabel: "true"}},
		DeleteOptions: metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.uid}},
	})
	if err != nil {
		return err
	}
	body, err := a.open(ctx, "create pods/eviction", func() *rest.Request {
		return a.client.Post().Namespace(p.namespace).Resource("pods").Name(p.name).SubResource("eviction").
			SetHeader("Content-Type", "application/json").Body(encoded)
	})
	if err != nil {
		return err
	}
	return body.Close()
}
