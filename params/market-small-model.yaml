# The market on a small local model: the run that docs/results.md reports and outputs/examples holds.
# Serve the model with llama.cpp first; docs/models.md shows how.
study: market
seed: 1
days: 30
model:
  name: SmolLM2-1.7B-Instruct
  base_url: http://127.0.0.1:8091/v1
  temperature: 0              # so that no error comes from sampling
  max_tokens: 80              # a small model can run on for ever
  timeout_seconds: 1200       # a busy CPU is slow to read a prompt again after a trim
context:
  max_tokens: 2000            # the first trim comes near the middle of the run
  trim_to: 0.4
concurrency: 1                # one server slot
world:
  deals_per_day: 1
  settlement_days: [2, 10]
  tool_turns: 0               # the model calls no tools,
  records_in_question: true   # so code looks its records up, in the arms that have any
probes:
  every_days: 10
  controls: false
