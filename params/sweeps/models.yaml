# Models in the same ten worlds, beside the scripted operator. Run it with --estimate first.
# Add a model or a seed and run it again: only the new runs are made.
base:
  study: vending
  days: 120
grid:
  model:                # prices are dollars per million tokens; check the provider's
    - name: gpt-4o-mini
      prices: {input: 0.15, cached: 0.075, output: 0.60}
    - name: gpt-4.1-nano
      prices: {input: 0.10, cached: 0.025, output: 0.40}
    # - name: anthropic/claude-3.5-haiku
    #   base_url: https://openrouter.ai/api/v1
    #   api_key_env: OPENROUTER_API_KEY
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
budget:
  tokens: 400000000
  cost_usd: 50
calls_per_endpoint: 16
