# `make inject` fails each allocation, fork, read and write in turn, through the scenarios of tools/inject; this takes
# hours. `make inject-sanitized` also sees leaks and has no spare blocks to fall back on, and takes a sample.

INJECT ?= calls $(shell sed -n 's/.* name = "\([a-z]*\)",\( files.*\)\?$$/\1/p' tools/inject/scenarios.lua)
INJECT_SAMPLE ?=
INJECT_RUNS = $(addprefix inject/,$(INJECT))

.PHONY: inject inject-sanitized $(INJECT_RUNS)

inject: $(INJECT_RUNS)

inject-sanitized:
	@$(MAKE) inject INJECT_SAMPLE=$(or $(INJECT_SAMPLE),500) \
		BUILD=$(BUILD)/sanitized CFLAGS="-O1 -g $(SANITIZERS)" TUNED_FLAGS=-O1

$(INJECT_RUNS): inject/%: $(BUILD)/opsh
	$< run $(CURDIR)/tools/inject/run.lua $(abspath $<) $(abspath $(BUILD))/inject/$* $* $(INJECT_SAMPLE)
