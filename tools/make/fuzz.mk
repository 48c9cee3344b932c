# `make fuzz` runs each tools/fuzz/targets/NAME.lua on the sanitized build; `make fuzz FUZZ=npy` runs one.

FUZZ ?= $(basename $(notdir $(wildcard tools/fuzz/targets/*.lua)))
FUZZ_SECONDS ?= 600
FUZZ_SEED ?= $(shell date +%s)
FUZZ_RUNS = $(addprefix fuzz/,$(FUZZ))

.PHONY: fuzz $(FUZZ_RUNS)

fuzz:
	@$(MAKE) $(FUZZ_RUNS) BUILD=$(BUILD)/sanitized CFLAGS="-O1 -g $(SANITIZERS)" TUNED_FLAGS=-O1

# An absurd size must fail as it does in a usual build, where the sanitizer would abort.
$(FUZZ_RUNS): export ASAN_OPTIONS += allocator_may_return_null=1
$(FUZZ_RUNS): fuzz/%: $(BUILD)/opsh
	$(BUILD)/opsh run tools/fuzz/run.lua $* $(BUILD)/fuzz/$* $(FUZZ_SEED) $(FUZZ_SECONDS)s
