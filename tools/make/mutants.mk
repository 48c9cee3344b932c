# `make mutants CORPUS=DIR` sweeps mechanical mutants of a corpus's sound kernels, and resumes if it is run again.
# `MUTANT=NAME` sweeps one of them again, and prints its report.

CORPUS ?= lua/test/faults
MUTANTS ?= 500
MUTANT_SEED ?= 1
MUTANT_SECONDS ?= 2
MUTANT_FOLDER ?= $(BUILD)/mutants/$(notdir $(abspath $(CORPUS)))-$(MUTANT_SEED)

.PHONY: mutants

mutants: all
	$(BUILD)/opsh run tools/mutate/run.lua "$(CORPUS)" "$(MUTANT_FOLDER)" $(MUTANT_SEED) $(or $(MUTANT),$(MUTANTS)) \
		$(BUILD)/opsh --timeout $(MUTANT_SECONDS)
