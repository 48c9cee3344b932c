# The benchmark against other libraries: `make bench BENCH="inverse --isa avx2"`; see BENCH=--help.

BENCH ?=
PEERS_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/opsh/peers
BENCH_PYTHON ?= $(PEERS_PREFIX)/bin/python

.PHONY: bench

bench: all $(filter $(PEERS_PREFIX)/%,$(BENCH_PYTHON))
	@OPSH=$(abspath $(BUILD)/opsh) BENCH_PYTHON=$(BENCH_PYTHON) $(BUILD)/opsh run tools/bench/main.lua $(BENCH)

$(PEERS_PREFIX)/bin/python:
	@echo "Installing the peers from conda-forge into $(PEERS_PREFIX)"
	micromamba create -y -q -p $(PEERS_PREFIX) -c conda-forge 'pytorch=*=cpu_mkl*' numpy scipy rapidfuzz safetensors pytest
