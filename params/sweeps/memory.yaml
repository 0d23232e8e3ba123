# Context policies against memories, in the world that needs them. Its report prices what each forgot, beside its tokens.
# As it stands the scripted operator plays, with no key: it writes no summaries, and notes all that it needs if it can.
# For a model, add --set model.name=... and --estimate. Then try the policy `retrieve` and the store `vector` too, and
# --set 'start={player: forgetful, day: 120}' to pay only for the days after.
base: ../vending-memory.yaml
grid:
  context.policy: [window, clear_results, summarize]
  memory.stores: [[], [scratchpad], [kv]]
  days: [180]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
