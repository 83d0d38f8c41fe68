GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
FUZZTIME ?= 10s
LINT ?= golangci-lint

# go-nvml needs cgo, and its header warns of each deprecated call that it wraps.
export CGO_ENABLED := 1
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build demo test e2e lint fuzz bench docs tools clean

build:
	$(GO) build -ldflags '-s -w -X main.stamp=$(VERSION)' -o bin/taintd ./cmd/agent

demo: build
	$(GO) build -o bin/demo ./test/demo
	@bin/demo bin/taintd

# Finds the Kubernetes binaries first, so that a download is not timed as a test.
tools:
	@$(GO) run ./test/tools

test: tools
	$(GO) test -race -count=1 -parallel 8 -timeout 15m ./...

e2e: tools
	$(GO) test -tags e2e -count=1 -parallel 16 -timeout 10m -v ./test/e2e

lint:
	$(LINT) run ./...
	$(GO) vet -tags e2e,bench ./...

fuzz:
	@set -e; grep -ro --include='*_test.go' '^func Fuzz\w*' cmd internal probes | while IFS=: read -r file func; do \
		$(GO) test -run '^$$' -fuzz "^$${func#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "./$$(dirname "$$file")"; \
	done

bench:
	$(GO) test -tags bench -run '^$$' -bench . ./test/bench

docs:
	$(GO) test ./internal/catalog -run TestReference -update

clean:
	rm -rf bin
