PORT ?= 8080

.PHONY: help run test test-browser test-stacks test-spring test-compose test-chaos chaos bench lint check

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

run: ## Run the demo without Docker; Ctrl-C stops it and removes its data
	go build -o bin/server ./cmd/server
	@DEMO=true ADDR=127.0.0.1:$(PORT) scripts/postgres exec -- bin/server || [ $$? -eq 130 ]

test: ## Run the tests with the race detector
	go test -race ./...

test-browser: ## Test the demo page in Chromium
	go test -tags browser -count=1 -run Browser ./test

test-stacks: ## Test examples/stacks, which is a module of its own
	scripts/postgres exec --set fsync=off -- sh -c 'TEST_DATABASE_URL=$$DATABASE_URL go -C examples/stacks test -race -count=1 ./...'

test-spring: ## Test examples/spring, on Debian's Java and jars
	go test -tags spring -count=1 ./examples/spring

test-compose: ## Bring docker-compose.yml up from an empty volume and send it api.http
	scripts/test-compose

test-chaos: ## A short chaos run, and one with a buggy client that its judge must catch
	go run ./test/chaos -intents 3000 -faults 9
	go run ./test/chaos -intents 1000 -faults 1 -buggy-client

chaos: ## Break servers, PostgreSQL and the supplier under load, and count what is lost or doubled
	go run ./test/chaos $(ARGS)

bench: ## Measure what the key costs
	go build -o bin/ ./cmd/server ./bench
	scripts/postgres exec --set shared_buffers=2GB --set max_wal_size=8GB --set max_connections=300 -- bin/bench $(ARGS)

lint: ## Lint the Go, the shell and the JavaScript
	scripts/lint

check: lint test test-browser test-stacks test-spring test-compose test-chaos ## Every check that CI runs
