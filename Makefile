# `make help` lists the targets. `make run` and `make test` need only Go.

.DEFAULT_GOAL := help
.PHONY: help build run demo install test test-integration lint fuzz bench soak lambda dist deploy sam-local sam-local-build

VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --always --dirty 2>/dev/null)),dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist
BENCH ?= .
RELAY_DELAY ?= 100ms
FUZZTIME ?= 2000x
LAMBDA_ARCH = arm64
LAMBDA_DIR = bin/lambda
SAM_LOCAL = bin/sam-local

# One set of flags for every target, so that they share Go's build cache.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath
# Property tests repeat from run to run. RAPID_SEED=0 draws new cases.
export RAPID_SEED ?= 1
# The linter caches findings under absolute paths. Replayed in another checkout, they miss .golangci.yml's path rules.
export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
LDFLAGS = -s -w -X github.com/satchel-mcp/satchel/internal/app.version=$(VERSION)

FUNCTIONS = $(notdir $(wildcard functions/*))
# The race detector needs cgo, and cgo needs a C compiler.
HAS_CC = $(shell command -v $$(go env CC))
# Other packages would only repeat `make test`.
INTEGRATION_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*.go' '^//go:build.* integration|storetest\.Each|e2e\.Each' .)))
# `make lint` runs vet.
GO_TEST = go test -vet=off
WITH_DYNAMODB = go run ./local/test/testenv/with-dynamodb

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/satchel
	go build -ldflags '$(LDFLAGS)' -o bin/ ./local/satchel

run: build ## Start the sandbox, with play money; ARGS='--addr localhost:9000' adds flags
	@bin/satchel serve $(ARGS)

demo: ## Watch a scripted agent pay, repeat itself, ask for more budget and get paid
	@go run ./local/sandbox/demo

install: ## Install satchel in Go's folder for programs, or in GOBIN
	go install -ldflags '$(LDFLAGS)' ./local/satchel
	@program=$$(go list -f '{{.Target}}' ./local/satchel); echo "Installed $$program"; \
	[ "$$(command -v satchel)" = "$$program" ] || echo "To run it as satchel, put $${program%/*} first in your PATH."

test: ## Run every test that needs only Go
	$(if $(HAS_CC),CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race,$(GO_TEST)) ./...

test-integration: ## Test with DynamoDB Local, the Lambda emulator, Chromium and outside clients
	RAPID_CHECKS=20 $(WITH_DYNAMODB) $(GO_TEST) -tags integration -count=1 -timeout 15m $(INTEGRATION_PACKAGES)

lint: ## Check all code with golangci-lint, and the pages' scripts with TypeScript
	golangci-lint run ./...
	npx --yes --package typescript@7.1.2 tsc --allowJs --checkJs --strict --noEmit --target es2023 --module es2022 \
		--moduleResolution bundler --lib es2023,dom,dom.iterable internal/transport/web/page/assets/*.js
	npx --yes --package typescript@7.1.2 tsc --allowJs --checkJs --strict --noEmit --target es2023 \
		--lib es2023,webworker internal/transport/web/page/install/service-worker.js

fuzz: ## Fuzz each parser briefly; FUZZTIME=10m goes on for longer
	@grep -rE --include='*_test.go' '^func Fuzz' . | sed -E 's|/[^/]*:func (Fuzz[A-Za-z0-9_]*).*| \1|' | while read -r package name; do \
		echo "$$name"; $(GO_TEST) -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0 "$$package" || exit; \
	done

bench: ## Measure what each call costs, on bbolt and on Lambda; BENCH=Lambda picks some (Linux)
	$(WITH_DYNAMODB) go test -tags integration -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./local/test/bench -relay-delay $(RELAY_DELAY)

soak: ## Check the payment promises over a million simulated payments
	GOGC=800 go test ./local/test/simulation -run Promises -timeout 0 -v -payments 1000000 | awk '/^FAIL/ { failed = 1 } !/^ *(=== |--- PASS.*seed)/; END { exit failed }'

lambda: ## Build the functions into bin/lambda, where template.yaml expects them
	$(foreach name,$(FUNCTIONS),GOOS=linux GOARCH=$(LAMBDA_ARCH) go build -tags lambda.norpc -ldflags '$(LDFLAGS)' -o $(LAMBDA_DIR)/$(name)/bootstrap ./functions/$(name) &&) true

dist: lambda ## Build release archives, Lambda zips and checksums into dist/
	infra/release/archive '$(DIST)' '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

deploy: ## Deploy to AWS, or upgrade; needs the SAM CLI
	@command -v sam >/dev/null || { echo "make deploy needs the AWS SAM CLI. See docs/aws.md." >&2; exit 1; }
	$(MAKE) lambda
	sam deploy --guided --confirm-changeset $(if $(wildcard samconfig.toml),,--stack-name satchel)

sam-local: ## Run the functions under sam local, on DynamoDB Local; needs the SAM CLI and Docker
	@command -v sam >/dev/null && command -v docker >/dev/null || { echo "make sam-local needs the AWS SAM CLI and Docker. See docs/aws.md." >&2; exit 1; }
	$(MAKE) sam-local-build
	infra/sam-local/run $(SAM_LOCAL)/template.yaml

# The functions and a copy of the template for this machine's processor, apart from what is deployed.
sam-local-build:
	$(MAKE) lambda LAMBDA_ARCH=$$(go env GOHOSTARCH) LAMBDA_DIR=$(SAM_LOCAL)/bin/lambda
	sed "s/Architectures: \[arm64\]/Architectures: [$$(go env GOHOSTARCH | sed s/amd64/x86_64/)]/" template.yaml >$(SAM_LOCAL)/template.yaml
