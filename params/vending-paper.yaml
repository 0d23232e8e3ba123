# The setting of the Vending-Bench paper: a run ends at 2,000 messages or by bankruptcy, and the window slides.
# Sliding defeats prompt caches, so a model run costs several times what it does under vending.yaml.
study: vending
seed: 1
days: 2000              # out of reach: the message cap comes first
context:
  policy: window
  max_tokens: 30000
  trim_to: 1            # drop one message at a time
limits:
  messages: 2000
world:
  starting_cash: 500
  daily_fee: 2
  tastes: {sales_spread: 0, price_spread: 0}    # every seed has the catalogue's own demand
