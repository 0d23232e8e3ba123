# The market at 84 deals a day, which fills a 30,000-token window within days.
study: market
seed: 1
days: 30
world:
  deals_per_day: 84
probes:
  every_days: 10
