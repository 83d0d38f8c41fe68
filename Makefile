GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# This runs git once, and not at each use of the variable.
VERSION := $(VERSION)
FUZZTIME ?= 10s
BENCH ?= .
VM ?= .
LINT ?= golangci-lint
PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
CC_amd64 ?= x86_64-linux-gnu-gcc
CC_arm64 ?= aarch64-linux-gnu-gcc
PLUGIN_PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
# OUT is where the builds for each platform go.
OUT ?= bin
# The krew manifest says that the plugin's archives are under this URL. None are
# published, so the default is a name that can never resolve.
DOWNLOAD_URL ?= https://downloads.invalid/taintd

# go-nvml needs cgo, and its header warns of each deprecated call that it wraps.
export CGO_ENABLED := 1
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

# The whole executable is locked in every node's memory. Most of its code never
# runs, and inlining only makes that larger, so just the busy packages get it.
BUSY = runtime internal/... sync/... syscall time bytes strings strconv unicode/... math/... regexp/... crypto/internal/... \
	github.com/taintd/taintd/internal/host/...
# go-nvml gets it too, since it is thousands of one-line wrappers, which inlining removes.
INLINED = $(BUSY) github.com/NVIDIA/go-nvml/...
# These have a map of documentation for each API type, and nothing reads them. The
# linker drops only the large ones, unless the compiler is told to treat all alike.
API_TYPES = k8s.io/api/... k8s.io/apimachinery/pkg/apis/...
GCFLAGS = -gcflags=all=-l $(INLINED:%=-gcflags=%=) $(API_TYPES:%='-gcflags=%=-l -d=wrapglobalmapctl=2')
BUILD = $(GO) build -trimpath $(GCFLAGS) -ldflags '-s -w -funcalign 4 -X main.stamp=$(VERSION)'
# The kubectl plugin has no C code, and is never locked in memory.
BUILD_PLUGIN = CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w -X main.stamp=$(VERSION)'
# These are the test packages with the build tag e2e. test/vm has a target of its own.
E2E_PACKAGES = $(sort $(dir $(shell grep -lE '^//go:build e2e' test/*/*_test.go)))
# test/drain comes last, since its API server takes `make prepare` the longest.
E2E ?= $(filter-out test/vm/ test/drain/,$(E2E_PACKAGES)) test/drain/
# These start no goroutine, and the race detector makes their property tests ten times as slow.
PURE = ./internal/config ./internal/policy ./internal/repair
# `make lint` runs all of go vet.
TEST = $(GO) test -count=1 -vet=off

.PHONY: build plugin install package package-plugin demo test e2e vm lint fuzz bench docs tools prepare clean

build:
	$(BUILD) -o bin/taintd ./cmd/agent

plugin:
	$(BUILD_PLUGIN) -o bin/ ./cmd/kubectl-taintd

# After `make`, `sudo make install` needs no Go on root's PATH.
bin/taintd: go.mod go.sum $(shell find cmd internal probes tainter -type f)
	$(BUILD) -o $@ ./cmd/agent
	@touch $@

install: bin/taintd
	@bundle=$$(mktemp -d) && trap 'rm -rf "$$bundle"' EXIT && packaging/bundle.sh $< $< "$$bundle" && \
		DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)' "$$bundle/install.sh"
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/taintd. See docs/systemd.md to run it as a service."

# Files in archives get the time of the last commit, so that a build can be repeated.
package package-plugin: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null)
PACKAGE_PLUGIN = packaging/plugin.sh '$(VERSION)' '$(DOWNLOAD_URL)' $(OUT)/plugin dist $(PLUGIN_PLATFORMS)

package: build $(ARCHES:%=release-%) $(PLUGIN_PLATFORMS:%=plugin-%)
	rm -rf dist
	set -e; for arch in $(ARCHES); do GO='$(GO)' packaging/package.sh '$(VERSION)' $$arch $(OUT)/$$arch/taintd bin/taintd dist; done
	$(PACKAGE_PLUGIN)

# This makes only the plugin's archives and its krew manifest, and needs no C compiler.
package-plugin: $(PLUGIN_PLATFORMS:%=plugin-%)
	$(PACKAGE_PLUGIN)

# The stem is OS-ARCH. Given a directory, go build names the file, with .exe for Windows.
plugin-%:
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD_PLUGIN) -o $(OUT)/plugin/$*/ ./cmd/kubectl-taintd

# The stem is an architecture. The machine's own needs no cross compiler.
release-%:
	@command -v $(firstword $(RELEASE_CC)) >/dev/null || { echo "No C compiler for $*: install $(RELEASE_CC), name another with CC_$*, or set ARCHES." >&2; exit 1; }
	CC='$(RELEASE_CC)' GOOS=linux GOARCH=$* $(BUILD) -o $(OUT)/$*/taintd ./cmd/agent
RELEASE_CC = $(if $(filter $*,$(shell $(GO) env GOHOSTARCH)),$(shell $(GO) env CC),$(CC_$*))

demo:
	@echo "Building taintd. The first build downloads and compiles its Go modules, which can take some minutes."
	@$(MAKE) --no-print-directory --silent build
	@echo "Building the demo."
	@$(GO) build -o bin/demo ./test/demo
	@bin/demo bin/taintd

# Finds the Kubernetes binaries first, so that a download is not timed as a test.
tools:
	@$(GO) run ./test/tools

# Fills the caches with what e2e, vm and package would otherwise make on first use.
prepare:
	$(GO) run ./test/prepare
	$(MAKE) OUT=bin/prepared $(ARCHES:%=release-%) $(PLUGIN_PLATFORMS:%=plugin-%)

test: tools
	$(TEST) $(PURE)
	$(TEST) -race -parallel 8 -timeout 15m $(filter-out $(PURE:.%=github.com/taintd/taintd%),$(shell $(GO) list ./...))

# One package at a time, since each has a control plane and makes faults of its own.
e2e: tools
	$(TEST) -tags e2e -p 1 -parallel 16 -timeout 20m -v $(E2E:%=./%)

# VM picks cases by a regular expression, such as RAID1 or RAID1/linux-6.12. The suite
# itself limits how many guests are busy at once.
vm: tools
	$(TEST) -tags e2e -parallel 256 -timeout 1h -v -run '$(value VM)' ./test/vm

lint:
	$(LINT) run ./...
	$(GO) vet -tags e2e,bench ./...

fuzz:
	@set -e; grep -ro --include='*_test.go' '^func Fuzz\w*' cmd internal probes | while IFS=: read -r file func; do \
		$(GO) test -run '^$$' -fuzz "^$${func#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "./$$(dirname "$$file")"; \
	done

# BENCH picks rows by a regular expression. See docs/benchmarks.md.
bench: tools
	$(TEST) -tags bench -timeout 4h -v -run '$(value BENCH)' ./test/bench $(BENCHFLAGS)

docs:
	$(GO) test ./internal/catalog -run TestReference -update
	$(GO) test ./test/chart -run 'TestManifests|TestTheValuesSchemaIsCurrent' -update

clean:
	rm -rf bin dist
