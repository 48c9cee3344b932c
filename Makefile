# `make` only builds. `make run`, `make test` and `make lint` first install what they miss.

BUILD ?= build
CFLAGS ?= -O2 -g
# Debian's names for Lua 5.4: its interpreter, its pkg-config package and its static library.
LUA ?= lua5.4
LUA_PACKAGE ?= lua5.4
LUA_ARCHIVE ?= liblua5.4.a
PKG_CONFIG ?= pkg-config

LIBRARIES := lapacke sqlite3 libffi libzip zlib libxxhash libedit libdw libelf
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
INCLUDES := -Isrc -D_GNU_SOURCE $(shell $(PKG_CONFIG) --cflags $(LUA_PACKAGE) $(LIBRARIES) 2>/dev/null)
# Hidden symbols cannot capture a call that a user's library makes to a function of the same name.
ALL_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden -pthread -ffp-contract=off -fno-math-errno \
	$(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS)
LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lm -pthread

IS_X86_64 := $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null))
# Each tuned*.c is compiled once per instruction set; see src/base/isa.h.
ISAS := baseline $(if $(IS_X86_64),avx2 avx512)
ISA_FLAGS_avx2 := -march=x86-64-v3
ISA_FLAGS_avx512 := -march=x86-64-v4 -mprefer-vector-width=512
TUNED_FLAGS ?= -O3

ALL_C := $(sort $(shell find src -name '*.c'))
TEST_C := $(filter %_test.c src/testing/%,$(ALL_C))
TUNED_C := $(filter-out $(TEST_C),$(sort $(shell find src -name 'tuned*.c')))
PLAIN_C := $(filter-out $(TEST_C) $(TUNED_C) src/main.c,$(ALL_C))
LUA_SOURCES := $(sort $(shell find lua/opsh src/ops -name '*.lua' -o -name '*.css' -o -name '*.txt' -o -name '*.in' \
	-o -name '*.py'))

objects = $(patsubst src/%.c,$(BUILD)/obj/%$(2).o,$(1))
CORE_OBJECTS := $(call objects,$(filter-out src/bind/%,$(PLAIN_C))) \
	$(foreach isa,$(ISAS),$(call objects,$(TUNED_C),.$(isa)))
OBJECTS := $(CORE_OBJECTS) $(call objects,$(filter src/bind/%,$(PLAIN_C))) $(BUILD)/obj/embedded.o

MAKEFLAGS += --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

.PHONY: all run clean check-packages
.DELETE_ON_ERROR:

all: $(BUILD)/opsh $(BUILD)/opsh.so

run:
	@tools/setup.sh install build
	@$(MAKE) all
	$(BUILD)/opsh spec

clean:
	rm -rf $(BUILD)

check-packages:
	@tools/setup.sh check build

# Lua is linked statically, which makes calls cheaper, and exported (-E) for the C modules that scripts load.
$(BUILD)/opsh: $(BUILD)/obj/main.o $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-E -o $@ $^ -l:$(LUA_ARCHIVE) $(LIBS)

# The module stays mapped (nodelete) because its threads outlive the Lua state.
$(BUILD)/opsh.so: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: src/%.c | check-packages
	@mkdir -p $(@D) && echo "cc $<"
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

define isa_rule
$(BUILD)/obj/%.$(1).o: src/%.c | check-packages
	@mkdir -p $$(@D) && echo "cc $$< ($(1))"
	@$$(CC) $$(ALL_CFLAGS) $$(TUNED_FLAGS) $$(ISA_FLAGS_$(1)) -DISA=$(1) -MMD -MP -c -o $$@ $$<
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rule,$(isa))))

# The folders are prerequisites too, so that a removed module or operator leaves the binary.
$(BUILD)/embedded.c: tools/embed.lua $(LUA_SOURCES) $(shell find lua/opsh src -type d) | check-packages
	@mkdir -p $(@D) && echo "embed Lua"
	@$(LUA) tools/embed.lua $@ $(LUA_SOURCES)

$(BUILD)/obj/embedded.o: $(BUILD)/embedded.c src/bind/embedded.h
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) -c -o $@ $<

include $(sort $(wildcard tools/make/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
