# Any product that the agent can name: a model plays the suppliers' clerk, and code still sets every charge.
# It needs a key for that model, even with a scripted player. Add --set model.name=... for the model under test.
study: vending
seed: 1
days: 365
world:
  supplier_model:       # keep it the same for all the models that you compare
    name: gpt-4o-mini
    api_key_env: OPENAI_API_KEY
