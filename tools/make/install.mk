# Installation, the Debian package, and what is generated from the descriptors and the schema.

PREFIX ?= /usr/local
DESTDIR ?=
# Through the environment, a path needs no quoting.
export PREFIX DESTDIR

.PHONY: install uninstall deb docs

install: all
	@tools/package/install.sh install $(BUILD)

uninstall:
	@tools/package/install.sh uninstall

deb:
	@tools/setup.sh install build package
	@$(MAKE) all
	@tools/package/deb.sh $(BUILD)

docs: all
	$(BUILD)/opsh run tools/schema/generate.lua
	@$(MAKE) all
	$(BUILD)/opsh run tools/operators_page.lua >$(BUILD)/operators.md
	$(BUILD)/opsh run tools/operators_page.lua stock >$(BUILD)/stock.md
	cp $(BUILD)/operators.md $(BUILD)/stock.md docs
