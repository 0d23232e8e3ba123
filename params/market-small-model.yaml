# The market on a small local model: the run that docs/results.md reports and outputs/examples holds.
# Serve the model with llama.cpp first; docs/models.md shows how.
study: market
seed: 1
days: 30
model:
  name: SmolLM2-360M-Instruct
  base_url: http://127.0.0.1:8080/v1
  temperature: 0        # so that no error comes from sampling
  max_tokens: 80        # a small model can run on for ever
context:
  max_tokens: 2000
concurrency: 1          # one server slot
world:
  arm: isolated
  deals_per_day: 2
