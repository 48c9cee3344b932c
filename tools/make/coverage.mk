# `make coverage` runs the tests on a clang build, and prints how many lines of the C code they reach.

# The counters live in a shared file (%c), since workers leave by _exit or are killed.
COVERAGE_FLAGS := -O1 -g -fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation
COVERED = $(abspath $(BUILD))/coverage

.PHONY: coverage

# Injected faults would strike the counters too.
coverage:
	@tools/setup.sh install build test coverage
	rm -rf $(COVERED)/counts
	LLVM_PROFILE_FILE=$(COVERED)/counts/%c%m.profraw $(MAKE) test BUILD=$(COVERED) CC=clang \
		CFLAGS="$(COVERAGE_FLAGS) -Qunused-arguments" TUNED_FLAGS=-O1 TESTS="--filter-out injected.fault"
	llvm-profdata merge -o $(COVERED)/merged.profdata $(COVERED)/counts/*.profraw
	llvm-cov report -instr-profile=$(COVERED)/merged.profdata -ignore-filename-regex='_test\.c|testing/' \
		$(COVERED)/opsh -object $(COVERED)/core_test -object $(COVERED)/opsh.so
