# `make help` lists the targets.
.PHONY: help run test lint test-cluster sim chaos bench layout eval

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

run: ## Build, and watch two delegations. ARGS=--stay leaves Baton running.
	cargo build --locked
	cargo run --locked --quiet --bin baton-demo -- $(ARGS)

test: ## Run the tests. They need no key, network service or Docker.
	cargo build --locked
	cargo test --locked --no-fail-fast -- $(ARGS)

lint: ## Check format, lints and types in every language, and the protos.
	cargo fmt --all --check
	rustfmt --check --edition 2024 crates/transitions/src/tools/*.rs # A macro declares these, which hides them from cargo fmt.
	cargo clippy --locked --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --lib --workspace
	cargo deny --locked check licenses bans sources
	cd fuzz && cargo fmt --check && cargo clippy -- -D warnings
	buf lint
	buf format --diff --exit-code
	git grep -lE '^#!.*(/|env )(ba)?sh$$' -- ':!*.rs' ':!*.md' | xargs shellcheck --external-sources
	crates/gateway/dashboard/check
	crates/config/catalogue/check
	examples/clients/check
	tests/bench/peers/check

test-cluster: ## Bring up the compose file, and upset it under load. Needs Docker.
	cargo build --locked
	deploy/test/cluster

sim: ## Put the registry through a million trees of seeded faults. ARGS="--seed N" replays one history.
	cargo run --locked --release --bin baton-sim -- $(ARGS)

chaos: ## Kill and freeze a cluster under load, and check that nothing is lost. Needs PostgreSQL.
	cargo build --locked --release --bin baton --bin baton-chaos
	cargo run --locked --release --quiet --bin baton-chaos -- $(ARGS)

bench: ## Measure Baton, its floor and its peers. Needs Linux, Python and PostgreSQL.
	tests/bench/peers/check
	cargo build --locked --release --bin baton --bin baton-bench
	cargo run --locked --release --quiet --bin baton-bench -- --python target/peers/bin/python --plot target/bench.svg $(ARGS)

layout: ## List anew the code that the linker keeps together. Needs Linux and valgrind.
	cargo build --locked --release --bin baton --bin baton-bench
	cargo run --locked --release --quiet --bin baton-bench -- --layout crates/cli/layout.ld

eval: ## Score how well a real model delegates. ARGS="--url URL --model ID" names an OpenAI-compatible server.
	cargo build --locked
	cargo run --locked --quiet --bin baton-eval -- $(ARGS)
