# The paper's third ablation: the context window, where larger did worse. It needs a model, since the scripted
# operator keeps its own books. Run it with --estimate first, and raise the budget to match.
base:
  study: vending
  days: 120
  model:
    name: gpt-4o-mini
    prices: {input: 0.15, cached: 0.075, output: 0.60}    # dollars per million tokens; check the provider's
grid:
  context.max_tokens: [10000, 30000, 60000]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
budget:
  tokens: 600000000
  cost_usd: 80
