# The paper's third ablation: the context window, where larger did worse. It needs a model, since the scripted
# operator keeps its own books. Run `simlib check` on it, and --estimate, first.
base:
  study: vending
  days: 120
  limits: {tokens: 500000000}
  model:
    name: gpt-6-luna
grid:
  context.max_tokens: [10000, 30000, 60000]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
budget:                 # covers the estimate with the prompt cache ($8 to $234); without it, the sweep may pause
  tokens: 8500000000
  cost_usd: 250
