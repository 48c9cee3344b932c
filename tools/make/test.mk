# Tests: libcheck for the core, busted for the Lua code and the command line, and the shipped specs.

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=undefined
# Arguments for busted, such as one test file. With none, the files run side by side.
TESTS ?=
BUSTED = OPSH=$(abspath $(BUILD)/opsh) $(BUILD)/opsh run lua/test/busted.lua
# The limit on one call of a planted kernel; one of them hangs.
FAULT_SECONDS ?= 3

.PHONY: test test-c test-lua test-specs test-faults test-libraries test-oracle test-onnx test-stock test-sanitized

test:
	@tools/setup.sh install build test
	@$(MAKE) all $(BUILD)/core_test
	@$(MAKE) --output-sync=target test-c test-lua test-specs

test-c: $(BUILD)/core_test
	$(BUILD)/core_test

test-lua: all $(if $(TESTS),,$(addprefix busted/,$(sort $(wildcard lua/test/*_test.lua))))
	$(if $(TESTS),$(BUSTED) $(TESTS))

busted/%: all
	$(BUSTED) $*

test-specs: all
	for isa in $(ISAS); do $(BUILD)/opsh --isa $$isa spec || exit; done

# Every planted bug must be caught, and no sound kernel refused. It takes minutes.
test-faults: all
	tools/score.sh $(BUILD)/opsh lua/test/faults --timeout $(FAULT_SECONDS)

# Random references against sound float32 kernels; `make test` runs the first few thousand.
test-oracle: all
	OPSH_PROGRAMS=100000 $(BUSTED) lua/test/oracle_property_test.lua

test-onnx: all
	@tools/setup.sh install test
	$(BUILD)/opsh lua/test/onnx/nodes.lua

# Whole sweeps, which take minutes: of the usual algorithms in three dtypes, and of all that `opsh new` writes.
test-stock: all
	for dtype in float32 float16 bfloat16; do DTYPE=$$dtype $(BUILD)/opsh lua/test/stock/kernels.lua || exit; done
	rm -rf $(BUILD)/starters
	for name in $$($(BUILD)/opsh -e 'for name in pairs(require("opsh.stock").family_of) do print(name) end'); do \
		$(BUILD)/opsh new $(BUILD)/starters/$$name >/dev/null || exit; done
	for name in inverse reverse squared_l2_distance edit_distance less_than; do \
		$(BUILD)/opsh new $(BUILD)/starters/$$name >/dev/null || exit; done
	$(BUILD)/opsh $(BUILD)/starters

# Packaged kernels against the stock operators. A library that is not installed is skipped.
test-libraries: all
	ALL_SWEEPS=1 $(BUILD)/opsh spec/examples/libraries

test-sanitized:
	@$(MAKE) test BUILD=$(BUILD)/sanitized CFLAGS="-O1 -g $(SANITIZERS)" TUNED_FLAGS=-O1

$(BUILD)/core_test: $(call objects,$(TEST_C)) $(CORE_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs check) $(LIBS)
