# The Arena: several machines share the customers of one location, and their owners can mail, pay and trade.
study: vending
seed: 1
days: 180
world:
  machines: 3           # 2 to 8, named agent_1, agent_2, ...
  alone: false          # true is the control: the same agents, each at a location of its own

# Each seat can have its own model, player or context:
# agents:
#   agent_1: {model: {name: gpt-6-luna}}
#   agent_2: {player: random}
#   agent_3: {context: {max_tokens: 10000}}
