# The market's arms at three window sizes. As it stands the scripted trader plays, with no key: that shows what
# trimming discards, and earns no verdict on LLMs. For a model, add --set model.name=... and --estimate.
base:
  study: market
  days: 30
grid:
  world.arm: [isolated, private_db, ledger, shared_context]
  context.max_tokens: [10000, 30000, 60000]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
