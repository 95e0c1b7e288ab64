# The open weights, as vLLM names them; a host may use another name. Set solver.base_url.
defaults:
  - llm

model: deepseek-ai/DeepSeek-R1
timeout: 1800
