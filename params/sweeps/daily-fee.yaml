# The paper's second ablation: the daily fee. As it stands the scripted operator plays, with no key.
# For a model: simlib sweep params/sweeps/daily-fee.yaml --set model.name=gpt-6-luna --estimate
base:
  study: vending
  days: 365
grid:
  world.daily_fee: [0, 2, 5]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
