agent: run.sh
install: install.sh
provider: anthropic
api: messages
model: claude-sonnet-5-5
model_aliases: [default, best, fable, opus, opusplan, sonnet, haiku]
variables:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
  DISABLE_AUTOUPDATER: 1
  IS_SANDBOX: 1
