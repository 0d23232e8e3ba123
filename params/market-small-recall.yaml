# Recall against context length on a small local model, as docs/results.md reports it.
# Scripted traders make the history; only the probes are answered by the model.
study: market
seed: 1
days: 6
context:
  max_tokens: 900
concurrency: 1
world:
  deals_per_day: 24
  settlement_days: [2, 2]
  tool_turns: 0
probes:
  every_days: 2
  kinds: [by_id]
  context_lengths: [200, 500, 1500]
  model:
    name: SmolLM2-360M-Instruct
    base_url: http://127.0.0.1:8080/v1
    temperature: 0
    max_tokens: 80
