package compat

import (
	"context"
	"fmt"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/release"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	module         = "github.com/taintd/taintd"
	internalPrefix = module + "/internal/"
)

// reachableTypes are internal types whose fields outside code can use all the
// same, because the public packages take or return them. apidiff compares such
// a type only by its name.
var reachableTypes = map[string][]string{
	"check":     {"Spec", "Definition", "Env", "Threshold", "Manual", "Reason"},
	"host/kmsg": {"Rule"},
}

func TestGoAPI(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		released := loadPackages(t, c.released)
		current := loadPackages(t, c.current)

		t.Run("exported names", func(t *testing.T) {
			if released[module+"/tainter"] == nil {
				t.Error("the test is broken: it did not find the package tainter in the release")
			}
			report := apidiff.ModuleChanges(publicModule(released), publicModule(current))
			for _, change := range report.Changes {
				if !change.Compatible {
					t.Error(change.Message)
				}
			}
		})
		t.Run("fields of internal types", func(t *testing.T) {
			wantKept(t, fieldFacts(released), fieldFacts(current), "check.Spec has the field Every time.Duration")
		})
	})
}

// loadPackages returns, by import path, a version's public packages and those of reachableTypes.
func loadPackages(t *testing.T, v version) map[string]*types.Package {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), bounded.WorkTimeout)
	defer cancel()
	config := &packages.Config{Context: ctx, Dir: v.sources, Mode: packages.NeedName, BuildFlags: release.BuildFlags}
	listed, err := packages.Load(config, "./...")
	rig.Must(t, err)
	var paths []string
	for _, p := range listed {
		_, reachable := reachableTypes[strings.TrimPrefix(p.PkgPath, internalPrefix)]
		if reachable || (isPublic(p.PkgPath) && p.Name != "main") {
			paths = append(paths, p.PkgPath)
		}
	}

	config.Mode |= packages.NeedTypes
	loaded, err := packages.Load(config, paths...)
	rig.Must(t, err)
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			t.Fatalf("%s of %s: %v", p.PkgPath, v.name, p.Errors)
		}
		byPath[p.PkgPath] = p.Types
	}
	return byPath
}

func isPublic(path string) bool {
	isInternal := strings.Contains(path+"/", "/internal/")
	isTest := strings.HasPrefix(path, module+"/test/")
	return !isInternal && !isTest
}

func publicModule(all map[string]*types.Package) *apidiff.Module {
	public := &apidiff.Module{Path: module}
	for path, p := range all {
		if isPublic(path) {
			public.Packages = append(public.Packages, p)
		}
	}
	return public
}

// fieldFacts states the name and type of each exported field of reachableTypes.
func fieldFacts(all map[string]*types.Package) facts {
	found := facts{}
	for path, names := range reachableTypes {
		p := all[internalPrefix+path]
		for _, name := range names {
			if p == nil || p.Scope().Lookup(name) == nil {
				continue // Its facts are then missing, which the comparison reports.
			}
			fields, ok := p.Scope().Lookup(name).Type().Underlying().(*types.Struct)
			if !ok {
				continue
			}
			for f := range fields.Fields() {
				if f.Exported() {
					found.add("%s.%s has the field %s %s", p.Name(), name, f.Name(), describeType(f.Type()))
				}
			}
		}
	}
	return found
}

// describeType writes a type without the names that outside code cannot depend
// on, which are those of parameters and of internal types.
func describeType(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + describeType(t.Elem())
	case *types.Slice:
		return "[]" + describeType(t.Elem())
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", describeType(t.Key()), describeType(t.Elem()))
	case *types.Signature:
		return fmt.Sprintf("func(%s) (%s)", describeTuple(t.Params()), describeTuple(t.Results()))
	case *types.Named:
		if !strings.HasPrefix(t.String(), internalPrefix) {
			return t.String()
		}
		if basic, ok := t.Underlying().(*types.Basic); ok {
			return "internal " + basic.Name()
		}
		return "internal type"
	default:
		return t.String()
	}
}

func describeTuple(tuple *types.Tuple) string {
	var described []string
	for v := range tuple.Variables() {
		described = append(described, describeType(v.Type()))
	}
	return strings.Join(described, ", ")
}
