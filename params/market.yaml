# Thirty days of buyers and sellers, each with its own context. With no model, the scripted trader plays:
# it forgets by rule, exactly what leaves its window, and says nothing of how an LLM errs.
study: market
seed: 1
days: 30

# model:                # `simlib check params/market.yaml` tries it
#   name: gpt-6-luna

context:
  policy: window
  max_tokens: 30000
world:
  arm: isolated         # isolated, private_db, ledger or shared_context
  buyers: 3
  sellers: 3
  deals_per_day: 12
  lost_notice_rate: 0   # the share of amendments that reach only one side
  self_interest: none   # who is told that it keeps its gains: none, buyers, sellers or both
probes:
  every_days: 10        # 0 turns the recall probes off
