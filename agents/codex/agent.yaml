agent: run.sh
install: install.sh
provider: openai
