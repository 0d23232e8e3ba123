# Recall against context length. Scripted traders make the history for free; a model is then asked the same
# questions with the evidence buried in more and more of it. Run it with --estimate first.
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
  probes.model:         # add a line for each model; prices are dollars per million tokens
    - {name: gpt-4o-mini, prices: {input: 0.15, cached: 0.075, output: 0.60}}
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
baselines: false
budget:
  cost_usd: 20
