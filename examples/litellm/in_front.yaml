# LiteLLM in front of askonce: clients -> LiteLLM -> askonce -> the provider.
#
# LiteLLM calls askonce with one provider key for all its tenants. The last two settings make it
# say whose virtual key each request has, so that each virtual key has its own cache.
model_list:
  - model_name: gpt-4o-mini
    litellm_params:
      model: openai/gpt-4o-mini
      api_base: os.environ/CACHE_BASE_URL  # such as http://127.0.0.1:8787/v1
      api_key: os.environ/OPENAI_API_KEY

litellm_settings:
  cache: false  # its own cache is shared by all keys
  add_user_information_to_llm_headers: true

general_settings:
  forward_client_headers_to_llm_api: true
