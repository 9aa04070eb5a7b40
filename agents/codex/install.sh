npm install --prefix "$INSTALL_DIR" --ignore-scripts @openai/codex@0.177.3
"$INSTALL_DIR/node_modules/.bin/codex" --version
