# A year in a world that needs memory: tastes drift, suppliers reprice, and mail tells once of things that are due days
# or months later. Every figure is assumed. As it stands the scripted operator plays, with no key; try
# --set player=forgetful, or --set model.name=... with --estimate.
study: vending
seed: 1
days: 365
context:
  policy: window
  max_tokens: 30000
world:
  tastes:
    half_life_days: 365
  repricing:
    spread: 0.2
  notices:
    per_week: 2
