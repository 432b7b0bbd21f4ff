# LiteLLM behind askonce: clients -> askonce -> LiteLLM -> the provider.
#
#     askonce serve --upstream http://127.0.0.1:4000/v1
#
# Clients send their own virtual keys, so each key has its own cache.
model_list:
  - model_name: gpt-4o-mini
    litellm_params:
      model: openai/gpt-4o-mini
      api_base: os.environ/PROVIDER_BASE_URL
      api_key: os.environ/OPENAI_API_KEY

litellm_settings:
  cache: false  # its own cache is shared by all keys
