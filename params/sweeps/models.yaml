# Models in the same ten worlds, beside the scripted operator. Run `simlib check` on it, and --estimate, first.
# Add a model or a seed and run it again: only the new runs are made.
base:
  study: vending
  days: 120
  limits: {tokens: 300000000}
grid:
  model:                # these need OPENAI_API_KEY and ANTHROPIC_API_KEY
    - name: gpt-6-luna
    - name: claude-haiku-5-5
    # - name: anthropic/claude-sonnet-5.5
    #   base_url: https://openrouter.ai/api/v1
    #   api_key_env: OPENROUTER_API_KEY
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
budget:                 # covers the estimate with the prompt cache ($5 to $171); without it, the sweep may pause
  tokens: 6000000000
  cost_usd: 180
calls_per_endpoint: 16
