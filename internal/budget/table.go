package budget

import (
	"context"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
)

// A table is a list in the form that `kubectl get` asks for, which takes a
// tenth of the bytes or less.
type table struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Rows     []tableRow      `json:"rows"`
}

type tableRow struct {
	// Cells keeps only the first three cells. For a Lease they are its name, its holder and its age.
	Cells [3]string `json:"cells"`
	// Object is nil unless the request asked for metadata.
	Object *struct {
		Metadata struct {
			OwnerReferences []struct{} `json:"ownerReferences"`
		} `json:"metadata"`
	} `json:"object"`
}

func (row tableRow) name() string {
	return row.Cells[0]
}

func (row tableRow) holder() string {
	return row.Cells[1]
}

// age is how long ago a Lease was created. The server works it out, so a node
// whose clock is wrong gets the same answer. It reads as "12s" or "2m3s". An age
// in days or years has no such form, and counts as the greatest there is.
func (row tableRow) age() time.Duration {
	if row.Cells[2] == "<invalid>" {
		// The Lease is from the future, by the clock of this API server.
		return 0
	}
	age, err := time.ParseDuration(row.Cells[2])
	if err != nil {
		return math.MaxInt64
	}
	return age
}

func (row tableRow) isOwnerless() bool {
	return row.Object != nil && len(row.Object.Metadata.OwnerReferences) == 0
}

// countAll counts the objects of a list that has no selector. It reads a page of one, which
// tells how many remain. If the server does not tell, exact is false and the count too low.
func countAll(ctx context.Context, list *rest.Request) (count int, exact bool, err error) {
	page, err := readTable(ctx, list.Param("limit", "1"), metav1.IncludeNone)
	if err != nil {
		return 0, false, err
	}
	if remaining := page.Metadata.RemainingItemCount; remaining != nil {
		return len(page.Rows) + int(*remaining), true, nil
	}
	return len(page.Rows), page.Metadata.Continue == "", nil
}

func readTable(ctx context.Context, request *rest.Request, include metav1.IncludeObjectPolicy) (*table, error) {
	request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
	request.Param("includeObject", string(include))
	return kube.Decode[table](request.Do(ctx))
}
