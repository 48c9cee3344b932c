# The benchmark against other libraries: `make bench BENCH="inverse --isa avx2"`; see BENCH=--help.

BENCH ?=
PEERS_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/opsh/peers
BENCH_PYTHON ?= $(PEERS_PREFIX)/bin/python
BENCH_BUILD = $(abspath $(BUILD))/bench

.PHONY: bench

bench: all $(filter $(PEERS_PREFIX)/%,$(BENCH_PYTHON)) $(BENCH_BUILD)/mkl_vendor.so $(BENCH_BUILD)/specialists.so
	@OPSH=$(abspath $(BUILD)/opsh) BENCH_PYTHON=$(BENCH_PYTHON) BENCH_PRELOAD=$(BENCH_BUILD)/mkl_vendor.so \
		BENCH_SPECIALISTS=$(BENCH_BUILD)/specialists.so $(BUILD)/opsh run tools/bench/main.lua $(BENCH)

$(PEERS_PREFIX)/bin/python:
	@echo "Installing the peers from conda-forge into $(PEERS_PREFIX)"
	micromamba create -y -q -p $(PEERS_PREFIX) -c conda-forge 'pytorch=*=cpu_mkl*' numpy scipy rapidfuzz safetensors pytest

$(BENCH_BUILD)/mkl_vendor.so: tools/bench/mkl_vendor.c
	@mkdir -p $(@D) && echo "cc $<"
	@$(CC) -O2 -shared -fPIC -o $@ $<

$(BENCH_BUILD)/specialists.so: tools/bench/specialists.cpp
	@tools/setup.sh install bench
	@mkdir -p $(@D) && echo "c++ $<"
	@$(CXX) -O3 -march=native -DNDEBUG -fopenmp -shared -fPIC $$($(PKG_CONFIG) --cflags eigen3) -I/usr/include/wfa2lib \
		-o $@ $< -lwfa2cpp -lwfa2
