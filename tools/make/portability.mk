# `make portability` repeats the tests with clang, with each LAPACK, on Debian 13, and on an emulated aarch64 machine.
# `make test-aarch64 AARCH64=test-specs` runs one target there.

AARCH64 ?= lint-warnings test-c test-lua test-faults test-specs
UNPACKED ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/opsh/unpacked
DEBIAN13 ?= $(UNPACKED)/trixie
LAPACKS = $(UNPACKED)/lapacks/usr/lib/$(shell $(CC) -print-multiarch)
HOST_ARCHITECTURE = $(shell dpkg --print-architecture)
as_aarch64 = tools/portability/aarch64.sh $(UNPACKED)/aarch64 $(UNPACKED)/qemu/usr/bin/qemu-aarch64-static

.PHONY: portability test-clang test-lapacks test-debian13 test-aarch64

portability:
	@$(MAKE) test-clang
	@$(MAKE) test-lapacks
	@$(MAKE) test-debian13
	@$(MAKE) test-aarch64

# The Lua tests compile their kernels with $CC too.
test-clang:
	@tools/setup.sh install clang
	@$(MAKE) lint-warnings test BUILD=$(BUILD)/clang CC=clang CXX=clang++

# The reference LAPACK has no BLAS of its own, so it finds the reference one.
test-lapacks: all $(BUILD)/core_test | $(UNPACKED)/lapacks
	for flavour in openblas-pthread openblas-serial lapack; do \
		export LD_LIBRARY_PATH=$(LAPACKS)/$$flavour:$(LAPACKS)/blas && \
		CK_RUN_SUITE=lapack $(BUILD)/core_test && CK_RUN_SUITE=inverse $(BUILD)/core_test && \
		$(BUILD)/opsh spec/inverse.lua lua/test/libraries/blas.lua || exit; \
	done

# As root, for debootstrap and chroot.
test-debian13:
	@tools/setup.sh install debootstrap
	@tools/portability/debian.sh trixie $(DEBIAN13) make test

# A Debian package cannot name libraries that dpkg did not install, and a cap on memory would count the emulator's.
test-aarch64: | $(UNPACKED)/aarch64 $(UNPACKED)/qemu
	@tools/setup.sh install build test aarch64
	@$(as_aarch64) $(MAKE) all $(BUILD)/aarch64/core_test BUILD=$(BUILD)/aarch64
	@$(as_aarch64) $(MAKE) -j1 $(AARCH64) BUILD=$(BUILD)/aarch64 FAULT_SECONDS=60 \
		TESTS="--filter-out Debian.package --filter-out under.caps $(TESTS)"

$(UNPACKED)/lapacks:
	@tools/portability/unpack.sh $@ $(HOST_ARCHITECTURE) libopenblas0-pthread libopenblas0-serial liblapack3 libblas3

$(UNPACKED)/aarch64:
	@tools/portability/unpack.sh $@ arm64 $$(tools/setup.sh list build) check lua-busted

# Installed, this package would take over foreign programs for the whole system. The one that would not, qemu-user,
# aborts when a forked process starts a thread.
$(UNPACKED)/qemu:
	@tools/portability/unpack.sh $@ $(HOST_ARCHITECTURE) qemu-user-static
