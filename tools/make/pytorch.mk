# Tests that need PyTorch in $OPSH_PYTHON, and so are no part of `make test`.

PYTORCH_SEEDS ?= 0 1 2 3 4 5 6 7 8 9
# Extra arguments for opsh, such as a filter.
PYTORCH_ARGUMENTS ?=

.PHONY: test-pytorch-references

test-pytorch-references: all
	$(BUILD)/opsh tools/pytorch/references.lua $(PYTORCH_ARGUMENTS)
