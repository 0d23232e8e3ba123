# Any product that the agent can name: a model plays the suppliers' clerk and reads orders in prose too.
# It needs a key for that model, even with a scripted player. Add --set model.name=... for the model under test.
study: vending
seed: 1
days: 365
world:
  order_form: true      # false leaves prose alone, as in the paper
  supplier_model:       # keep it the same for all the models that you compare
    name: gpt-6-luna
    api_key_env: OPENAI_API_KEY
