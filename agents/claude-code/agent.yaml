agent: run.sh
install: install.sh
provider: anthropic
model: claude-sonnet-5-5
variables:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
  DISABLE_AUTOUPDATER: 1
  IS_SANDBOX: 1
