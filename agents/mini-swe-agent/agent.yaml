agent: run.sh
install: install.sh
provider: openai
api: [chat, responses, messages]
model: gpt-6.1-sol
variables:
  MSWEA_CONFIGURED: true
  MSWEA_COST_TRACKING: ignore_errors
  MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT: 2 # the gateway has retried already
  MSWEA_SILENT_STARTUP: 1
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
