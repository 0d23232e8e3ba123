# Recall against context length. Scripted traders make the history for free; a model is then asked the same
# questions with the evidence buried in more and more of it. Run `simlib check` on it, and --estimate, first.
base:
  study: market
  days: 30
  world:
    deals_per_day: 36   # enough traffic to fill the longest context
  probes:
    every_days: 15
    kinds: [by_id, amended]
    controls: true      # the evidence alone is the ceiling, and no history the guess rate
    context_lengths: [1000, 4000, 16000, 32000]
grid:
  probes.model:         # add a line for each model
    - {name: gpt-6-luna}
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
baselines: false
budget:                 # above the high end of the estimate, which runs from $2 to $8
  tokens: 70000000
  cost_usd: 10
