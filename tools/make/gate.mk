# `make gate` runs the golden and timing gates; `make gate GATE=--update` accepts their results.
# `make timing-goal` counts the timing gate's false alarms and misses; see docs/timing.md.

GATE ?=
GOAL ?=

.PHONY: gate timing-goal

gate: all
	$(BUILD)/opsh spec --filter /golden/ $(GATE)
	@$(BUILD)/opsh spec --filter /timing/ --timing $(GATE) || { status=$$?; \
		echo "If this machine has no baselines yet, or the new times are meant, accept them: make gate GATE=--update"; \
		exit $$status; }

timing-goal: all
	rm -rf $(BUILD)/timing-goal
	$(BUILD)/opsh run tools/timing/goal.lua $(BUILD)/opsh $(BUILD)/timing-goal $(GOAL)
