# `make help` lists the targets. `make run` and `make test` need only Go.

.DEFAULT_GOAL := help
.PHONY: help test test-integration lint

# The race detector needs cgo, and cgo needs a C compiler.
RACE = $(if $(and $(filter 1,$(shell go env CGO_ENABLED)),$(shell command -v $$(go env CC))),-race)
# Other packages would only repeat `make test`.
INTEGRATION_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build .*\<integration|storetest\.Each\(' .)))
WITH_DYNAMODB = go run ./infra/testenv/with-dynamodb

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' Makefile

test: ## Run every test that needs only Go
	go test $(RACE) ./...

test-integration: ## Test with DynamoDB Local, the Lambda emulator, Chromium and outside clients
	$(WITH_DYNAMODB) go test -tags integration -count=1 -timeout 15m $(INTEGRATION_PACKAGES)

lint: ## Check all code with golangci-lint
	golangci-lint run ./...
