BINARY  := kubectl-kcp_metrics
MODULE  := github.com/kcp-metrics/kubectl-kcp-metrics
VERSION := $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.0.0-dev)
COMMIT  := $(shell git rev-parse HEAD 2>/dev/null)

# Where `make install` puts the plugin. It must be on PATH.
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

# More flags for go test, as in `make test TESTFLAGS=-race`; and the benchmarks to run.
TESTFLAGS ?=
BENCH     ?= .

# The address below which releases are published. It is set here and nowhere else.
export RELEASE_URL ?= https://$(MODULE)

# Every target builds alike, so that they share one cache. Only the race detector needs cgo.
export CGO_ENABLED := $(if $(findstring -race,$(TESTFLAGS)),1,0)
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

LDFLAGS := -s -w -X $(MODULE)/cmd.version=$(VERSION) -X $(MODULE)/cmd.commit=$(COMMIT)

.PHONY: build install demo test e2e lint bench docs picture dist krew-install image-files image

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/$(BINARY)

install: build
	mkdir -p '$(BINDIR)'
	install bin/$(BINARY) krew/kubectl_complete-kcp_metrics '$(BINDIR)'
	@case ":$$PATH:" in *':$(BINDIR):'*) ;; *) echo 'Add $(BINDIR) to PATH, so that kubectl finds the plugin.';; esac

demo: build
	@if [ -t 1 ]; then bin/$(BINARY) top --demo; else bin/$(BINARY) dump --demo; fi

# A starved process sees its events late, and rightly leaves them untimed. So the race detector gets fewer tests at once.
test:
	go test $(if $(findstring -race,$(TESTFLAGS)),-p 1 -parallel 3,-parallel 8) $(TESTFLAGS) ./...

e2e: build
	go test -tags e2e -count 1 -timeout 30m -v $(TESTFLAGS) ./cmd/internal/e2e

lint:
	go vet -tags e2e,bench ./...
	golangci-lint run

bench: build
	go test -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./cmd/internal/bench ./plugin/tui

docs:
	go run ./cmd/internal/gendocs

picture: build
	go run ./cmd/internal/picture -o docs/top.svg -- bin/$(BINARY) top --demo

# DISTFLAGS is --snapshot, unless a release workflow empties it. PLATFORMS=own builds for this machine alone.
DISTFLAGS ?= --snapshot
PLATFORMS ?= all
own-platform = s/goos: .*/goos: [$(shell go env GOOS)]/; s/goarch: .*/goarch: [$(shell go env GOARCH)]/
dist:
	@command -v goreleaser >/dev/null || { echo 'GoReleaser is missing. Get it from https://goreleaser.com/install, or with: conda install -c conda-forge goreleaser'; exit 1; }
	sed '$(if $(filter own,$(PLATFORMS)),$(own-platform))' krew/goreleaser.yaml | VERSION=$(VERSION) COMMIT=$(COMMIT) goreleaser release --clean --parallelism 2 --config - $(DISTFLAGS)

krew-install: PLATFORMS = own
krew-install: dist
	@kubectl krew version >/dev/null 2>&1 || { echo 'krew is missing. Get it from https://krew.sigs.k8s.io, or use: make install'; exit 1; }
	@if kubectl krew list 2>/dev/null | grep -q kcp-metrics; then kubectl krew uninstall kcp-metrics; fi
	kubectl krew install --manifest dist/krew/kcp-metrics.yaml --archive dist/kcp-metrics_$$(go env GOOS)_$$(go env GOARCH).tar.gz

# The container image: its name and architecture, and the CAs that it trusts.
IMAGE           ?= kcp-metrics:$(VERSION)
ARCH            ?= $(shell go env GOARCH)
CA_CERTIFICATES ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

image-files:
	GOOS=linux GOARCH=$(ARCH) go build -ldflags '$(LDFLAGS)' -o bin/image/ ./cmd/$(BINARY)
	install -m 644 '$(CA_CERTIFICATES)' bin/image/ca-certificates.crt

image: image-files
	docker build --platform linux/$(ARCH) --file docs/deploy/Dockerfile --tag '$(IMAGE)' bin/image
