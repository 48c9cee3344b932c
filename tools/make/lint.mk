# Formatters, linters and the type checker. `make format` rewrites what `make lint` would refuse.

LINT_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/opsh/linters
LINT_C = $(sort $(shell find src tools spec lua -name '*.[ch]'))
LINT_LUA := lua spec src tools
LINT_PYTHON = $(sort $(shell find lua tools -name '*.py'))
BLACK := black --quiet --line-length 120
TIDY_TARGETS = $(addprefix tidy/,$(filter %.c,$(LINT_C)))
# An aarch64 package of lua-language-server cannot be counted on. The types that it checks are the same everywhere.
TYPE_CHECK := $(if $(IS_X86_64),lint-types)
with_linters = PATH="$(LINT_PREFIX)/conda/bin:$(LINT_PREFIX)/npm/node_modules/.bin:$$PATH"

.PHONY: lint format lint-format lint-lua lint-python lint-types lint-warnings $(TIDY_TARGETS)

lint:
	@$(with_linters) LINT_PREFIX="$(LINT_PREFIX)" tools/setup.sh install build test lint $(TYPE_CHECK)
	@$(MAKE) lint-format lint-lua lint-python $(TYPE_CHECK) lint-warnings $(TIDY_TARGETS)
	@$(if $(TYPE_CHECK),,echo "Lua's types were not checked; with lua-language-server on PATH, run: make lint-types")

format:
	@clang-format -i $(LINT_C)
	@$(with_linters) stylua $(LINT_LUA)
	@$(BLACK) $(LINT_PYTHON)

lint-format:
	@clang-format --dry-run --Werror $(LINT_C)
	@$(with_linters) stylua --check $(LINT_LUA)

lint-lua:
	@luacheck --quiet $(LINT_LUA)

lint-python:
	@$(BLACK) --check --diff $(LINT_PYTHON)
	@pyflakes3 $(LINT_PYTHON)
	@mypy --no-error-summary --cache-dir=$(BUILD)/mypy --disallow-untyped-defs --ignore-missing-imports $(LINT_PYTHON)

lint-types:
	@report=$$($(with_linters) lua-language-server --check=. --checklevel=Warning --check_format=pretty \
		--logpath=$(abspath $(BUILD))/luals 2>&1) || { echo "$$report" | tr '\r' '\n' | grep -v '^[ >=]*\([0-9]*/.*\)\?$$'; exit 1; }

lint-warnings:
	@$(foreach isa,$(ISAS),$(CC) $(ALL_CFLAGS) $(ISA_FLAGS_$(isa)) -DISA=$(isa) -Werror -fsyntax-only $(TUNED_C) &&) true
	@$(CC) $(ALL_CFLAGS) -Werror -fsyntax-only $(filter-out $(TUNED_C),$(ALL_C))

$(TIDY_TARGETS): tidy/%:
	@report=$$(clang-tidy --quiet $* -- $(ALL_CFLAGS) -DISA=baseline 2>&1) || { echo "$$report"; exit 1; }
