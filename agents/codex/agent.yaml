agent: run.sh
install: install.sh
provider: openai
model: gpt-6.1-sol
