# The market of market.yaml, twice as long.
study: market
seed: 1
days: 60
probes:
  every_days: 10
