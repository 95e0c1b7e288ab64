# As vLLM names it; Ollama calls it gpt-oss:20b. Set solver.base_url.
defaults:
  - llm

model: openai/gpt-oss-20b
