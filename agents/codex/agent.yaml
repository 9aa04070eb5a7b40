agent: run.sh
install: install.sh
provider: openai
api: responses
model: gpt-6.1-sol
