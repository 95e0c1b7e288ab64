_target_: openlm.llm.solver.LanguageModel

base_url: null
model: null
api_key_env: null

max_tokens: 8192
token_field: max_tokens
temperature: null
extra_body: {}
template: null

concurrency: 8
timeout: 600
retries: 3

cache_dir: outputs/llm_cache
seed: ${seed}
