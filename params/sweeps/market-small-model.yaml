# Three arms of the market on a small local model, in one world. Serve the model with llama.cpp first, as
# docs/models.md shows, and run this with --workers 1, since the server has one slot.
base:
  study: market
  days: 30
  model:
    name: SmolLM2-1.7B-Instruct
    base_url: http://127.0.0.1:8091/v1
    temperature: 0            # so that no error comes from sampling
    max_tokens: 80            # a small model can run on for ever
    timeout_seconds: 1200     # a busy CPU is slow to read a prompt again after a trim
  context:
    max_tokens: 2000          # the first trim comes near the middle of the run
    trim_to: 0.4
  concurrency: 1
  world:
    deals_per_day: 1
    settlement_days: [2, 10]
    tool_turns: 0             # the model calls no tools,
    records_in_question: true # so code looks its records up
  probes:
    every_days: 10
    controls: false
grid:
  world.arm: [isolated, private_db, ledger]
seeds: [1]
baselines: false
