# Tests that need PyTorch in $OPSH_PYTHON, and so are no part of `make test`.

PYTORCH_SEEDS ?= 0 1 2 3 4 5 6 7 8 9
# Extra arguments for opsh, such as a filter.
PYTORCH_ARGUMENTS ?=

.PHONY: test-pytorch test-pytorch-references

# PyTorch's CPU kernels against the stock operators. Every seed runs, whatever the earlier ones found.
test-pytorch: all
	$${OPSH_PYTHON:-python3} tools/pytorch/faults.py
	status=0; for seed in $(PYTORCH_SEEDS); do \
		$(BUILD)/opsh tools/pytorch/stock.lua --seed $$seed $(PYTORCH_ARGUMENTS) || status=1; \
	done; exit $$status

test-pytorch-references: all
	$(BUILD)/opsh tools/pytorch/references.lua $(PYTORCH_ARGUMENTS)
