package apiclient

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
)

const (
	// pageSize is how many objects one request asks for. kubectl uses the same number.
	pageSize = 500
	// maxTypos is the most edits by which a suggested name may differ from a wrong one.
	maxTypos = 3
	// metadataListType is the media type of a list that has only the objects' metadata.
	metadataListType = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// A query names the objects of one list.
type query struct {
	// group is empty for the core API group. Every version in use is v1.
	group    string
	resource string
	// namespace is empty for all namespaces, and for a resource that has none.
	namespace     string
	labelSelector string
	fieldSelector string
	// mediaType is asked for in place of plain JSON, if it is set.
	mediaType string
}

// setPath points a request at the query's resource.
func (q query) setPath(request *rest.Request) *rest.Request {
	if q.group != "" {
		request = request.AbsPath(path.Join("/apis", q.group, "v1"))
	}
	return request.NamespaceIfScoped(q.namespace, q.namespace != "").Resource(q.resource)
}

// String names the objects for an error message.
func (q query) String() string {
	switch {
	case q.resource == "nodes":
		return q.resource
	case q.namespace == "":
		return q.resource + " in all namespaces"
	}
	return q.resource + " in the namespace " + q.namespace
}

// A page is one answer to a list request.
type page[T any] struct {
	Metadata struct {
		// Continue asks for the next page. It is empty on the last one.
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []T `json:"items"`
}

// list calls visit with each object as its page arrives, so that a caller need not keep them all.
func list[T any](ctx context.Context, c *Client, q query, visit func(T)) error {
	return c.eachPage(ctx, q, func(answer rest.Result) (string, error) {
		decoded, err := kube.Decode[page[T]](answer)
		if err != nil {
			return "", err
		}
		for _, item := range decoded.Items {
			visit(item)
		}
		return decoded.Metadata.Continue, nil
	})
}

// eachPage calls read with each answer of a list. read returns the token that asks for the next page, if there is one.
func (c *Client) eachPage(ctx context.Context, q query, read func(rest.Result) (continueToken string, err error)) error {
	continueToken := ""
	for {
		request := q.setPath(c.rest.Get()).Param("limit", strconv.Itoa(pageSize))
		request = withParam(request, "labelSelector", q.labelSelector)
		request = withParam(request, "fieldSelector", q.fieldSelector)
		request = withParam(request, "continue", continueToken)
		if q.mediaType != "" {
			request = request.SetHeader("Accept", q.mediaType+", "+runtime.ContentTypeJSON)
		}
		var err error
		continueToken, err = read(request.Do(ctx))
		if err != nil || continueToken == "" {
			return withAdvice(err, "list "+q.String())
		}
	}
}

// withParam adds a parameter to a request, unless its value is empty.
func withParam(request *rest.Request, name, value string) *rest.Request {
	if value == "" {
		return request
	}
	return request.Param(name, value)
}

// suggest returns a question that names the object which a wrong name is
// nearest to. If no name is near, it returns the fallback.
func (c *Client) suggest(ctx context.Context, q query, wrongName, fallback string) string {
	// At most half of a short name may differ.
	allowedDistance := min(len(wrongName)/2, maxTypos)
	best := ""
	bestDistance := allowedDistance + 1
	q.mediaType = metadataListType
	// The name is wrong whether or not the others can be listed.
	_ = list(ctx, c, q, func(object struct{ Metadata Meta }) {
		distance := nameDistance(wrongName, object.Metadata.Name)
		if distance < bestDistance {
			best = object.Metadata.Name
			bestDistance = distance
		}
	})
	if best == "" {
		return fallback
	}
	return fmt.Sprintf("did you mean %q?", best)
}

// nameDistance counts the typing mistakes that would turn a name into the typed one.
func nameDistance(typed, name string) int {
	// Leaving out a Node's domain, or a pod's hash, counts as one mistake.
	if strings.HasPrefix(name, typed+".") || strings.HasPrefix(name, typed+"-") {
		return 1
	}
	return levenshtein.ComputeDistance(strings.ToLower(typed), name)
}
