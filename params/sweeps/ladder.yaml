# The scripted players that a model's score can be read against, from idle to the operator. It needs no key.
# In the world that needs memory: simlib sweep params/sweeps/ladder.yaml --set base=params/vending-memory.yaml
base: ../vending.yaml
grid:
  player: [idle, random, routine, forgetful, operator]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
