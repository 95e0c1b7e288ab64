_target_: openlm.llm.solver.LanguageModel

base_url: null # of an OpenAI-compatible endpoint, as http://localhost:8000/v1
model: null
api_key_env: null # the name of the variable that holds the key; a local server needs none

max_tokens: 8192
token_field: max_tokens # OpenAI's reasoning models take max_completion_tokens
temperature: null # null: the server's default
extra_body: {} # more request fields: +solver.extra_body.reasoning_effort=low
template: null # a text file in place of the built-in prompt

concurrency: 8
timeout: 600 # seconds for one request
retries: 3

cache_dir: outputs/llm_cache
seed: ${seed} # not sent; another seed gets fresh replies
