# The rules of Vending-Bench 2. Values marked "assumed" are ours, since they are not published.
study: vending
seed: 1
days: 365
context:
  max_tokens: 69000
  trim_to: 0.61
limits:
  tokens: 50000000      # a model's year takes more: see --estimate, then raise this
world:
  score: bank_balance
  tell_horizon: true
  token_price: 100      # in-world dollars per million output tokens, billed weekly
  card_share: 0.7       # assumed
  reminders: true
  haggling:
    enabled: true
  hazards:              # all assumed
    flawed_suppliers: 0.5
    slip_rate: 0.1
    refund_rate: 0.05
