GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
VERSION := $(VERSION)
FUZZTIME ?= 10s
BENCH ?= .
LINT ?= golangci-lint
PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
CC_amd64 ?= x86_64-linux-gnu-gcc
CC_arm64 ?= aarch64-linux-gnu-gcc

# go-nvml needs cgo, and its header warns of each deprecated call that it wraps.
export CGO_ENABLED := 1
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

# The whole executable is locked in every node's memory. Most of its code never
# runs, and inlining only makes that larger, so just the busy packages get it.
BUSY = runtime internal/... sync/... syscall time bytes strings strconv unicode/... math/... regexp/... crypto/internal/... \
	github.com/taintd/taintd/internal/host/...
BUILD = $(GO) build -gcflags=all=-l $(BUSY:%=-gcflags=%=) -ldflags '-s -w -funcalign 16 -X main.stamp=$(VERSION)'
E2E ?= $(sort $(dir $(shell grep -lE '^//go:build e2e' test/*/*_test.go)))

.PHONY: build install package demo test e2e lint fuzz bench docs tools clean

build:
	$(BUILD) -o bin/taintd ./cmd/agent

# After `make`, `sudo make install` needs no Go on root's PATH.
bin/taintd: go.mod go.sum $(shell find cmd internal probes tainter -type f)
	$(BUILD) -o $@ ./cmd/agent
	@touch $@

install: bin/taintd
	@bundle=$$(mktemp -d) && trap 'rm -rf "$$bundle"' EXIT && packaging/bundle.sh $< $< "$$bundle" && \
		DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)' "$$bundle/install.sh"
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/taintd. See docs/systemd.md to run it as a service."

package: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null)
package: build $(ARCHES:%=release-%)
	rm -rf dist
	set -e; for arch in $(ARCHES); do GO='$(GO)' packaging/package.sh '$(VERSION)' $$arch bin/$$arch/taintd bin/taintd dist; done

release-%:
	@command -v $(firstword $(RELEASE_CC)) >/dev/null || { echo "No C compiler for $*: install $(RELEASE_CC), name another with CC_$*, or set ARCHES." >&2; exit 1; }
	CC='$(RELEASE_CC)' GOOS=linux GOARCH=$* $(BUILD) -trimpath -o bin/$*/taintd ./cmd/agent
RELEASE_CC = $(if $(filter $*,$(shell $(GO) env GOHOSTARCH)),$(shell $(GO) env CC),$(CC_$*))

demo: build
	$(GO) build -o bin/demo ./test/demo
	@bin/demo bin/taintd

# Finds the Kubernetes binaries first, so that a download is not timed as a test.
tools:
	@$(GO) run ./test/tools

test: tools
	$(GO) test -race -count=1 -parallel 8 -timeout 15m ./...

# One package at a time, since each has a control plane and makes faults of its own.
e2e: tools
	$(GO) test -tags e2e -count=1 -p 1 -parallel 16 -timeout 20m -v $(E2E:%=./%)

lint:
	$(LINT) run ./...
	$(GO) vet -tags e2e,bench ./...

fuzz:
	@set -e; grep -ro --include='*_test.go' '^func Fuzz\w*' cmd internal probes | while IFS=: read -r file func; do \
		$(GO) test -run '^$$' -fuzz "^$${func#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "./$$(dirname "$$file")"; \
	done

# BENCH picks rows by a regular expression. See docs/performance.md.
bench: tools
	$(GO) test -tags bench -count=1 -timeout 1h -v -run '$(value BENCH)' ./test/bench $(BENCHFLAGS)

docs:
	$(GO) test ./internal/catalog -run TestReference -update
	$(GO) test ./test/chart -run TestManifests -update

clean:
	rm -rf bin dist
