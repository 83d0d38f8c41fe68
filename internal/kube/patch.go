package kube

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// These are paths that every object has.
const (
	UIDPath         = "/metadata/uid"
	LabelsPath      = "/metadata/labels"
	AnnotationsPath = "/metadata/annotations"
)

// An Operation is one step of a JSON patch. The API server applies all the steps
// to the object as it then is, or none.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Test fails the patch unless the path has the value.
func Test[T any](path string, value T) Operation {
	return withValue("test", path, value)
}

// TestAbsent fails the patch if the path has a value. The path's parent must exist.
func TestAbsent(path string) Operation {
	return Operation{Op: "test", Path: path, Value: json.RawMessage("null")}
}

// Add sets a field, or inserts an item before an index. The index "-" appends it.
func Add[T any](path string, value T) Operation {
	return withValue("add", path, value)
}

// Replace sets a field or an item that exists.
func Replace[T any](path string, value T) Operation {
	return withValue("replace", path, value)
}

// Remove removes a field or an item that exists.
func Remove(path string) Operation {
	return Operation{Op: "remove", Path: path}
}

func withValue[T any](op, path string, value T) Operation {
	// The API's own types can always be encoded.
	encoded, _ := json.Marshal(value)
	return Operation{Op: op, Path: path, Value: encoded}
}

// KeyPath returns the path of one key in the map at a path.
func KeyPath(path, key string) string {
	escaped := strings.ReplaceAll(key, "~", "~0")
	return path + "/" + strings.ReplaceAll(escaped, "/", "~1")
}

// TestKeys fails the patch unless each key of the map at a path is as in have,
// with the same value or absent.
func TestKeys(path string, have map[string]string, keys []string) []Operation {
	if len(have) == 0 {
		return []Operation{TestAbsent(path)}
	}
	var tests []Operation
	for _, key := range keys {
		if value, present := have[key]; present {
			tests = append(tests, Test(KeyPath(path, key), value))
		} else {
			tests = append(tests, TestAbsent(KeyPath(path, key)))
		}
	}
	return tests
}

// PatchDidNotApply reports whether a JSON patch did not fit the object, as when
// a test fails. The server gives that the status of an invalid object, but no cause.
func PatchDidNotApply(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Code != http.StatusUnprocessableEntity {
		return false
	}
	details := status.Status().Details
	return details == nil || len(details.Causes) == 0
}
