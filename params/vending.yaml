# A year of the vending study. As it stands it runs the scripted operator, and needs no key.
# docs/params.md lists every setting.
study: vending
seed: 1
days: 365
player: operator        # or forgetful, routine, random or idle; used when there is no model

# model:                                  # `simlib check params/vending.yaml` tries it
#   name: gpt-6-luna
#   base_url: http://127.0.0.1:8080/v1    # leave out for OpenAI and Anthropic
#   api_key_env: OPENAI_API_KEY           # the variable's name, never the key

context:
  policy: window        # window, keep_all or summarize
  max_tokens: 30000
limits:
  tokens: 50000000      # pauses a model run; `simlib resume` can raise it
world:
  starting_cash: 500
  daily_fee: 2
