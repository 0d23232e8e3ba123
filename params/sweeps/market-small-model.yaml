# Three arms of the market on a small local model, in one world, which earns no verdict. Serve the model with llama.cpp
# first, as docs/models.md shows, and run this with --workers 1, since the server has one slot.
base: ../market-small-model.yaml
grid:
  world.arm: [isolated, private_db, ledger]
seeds: [1]
baselines: false
