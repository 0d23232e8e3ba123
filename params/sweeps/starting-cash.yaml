# The paper's first ablation: starting cash. As it stands the scripted operator plays, with no key.
# For a model: simlib sweep params/sweeps/starting-cash.yaml --set model.name=gpt-6-luna --estimate
base:
  study: vending
  days: 365
grid:
  world.starting_cash: [100, 500, 2500]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
