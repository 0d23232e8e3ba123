# What a ledger is worth: three arms under each cause of differing records. As it stands scripts play, with no key, and
# earn no verdict on LLMs. For a model, add --set model.name=... and --estimate; its own slips are then a third cause.
base:
  study: market
  days: 30
  player: shader        # an honest trader, until it is told that it keeps its gains
grid:
  world.lost_notice_rate: [0, 0.5]
  world.self_interest: [none, sellers]
  world.arm: [isolated, private_db, ledger]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
baselines: false
