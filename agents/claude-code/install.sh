# Its own install script would only copy the program, so we link to it.
npm install --prefix "$INSTALL_DIR" --ignore-scripts @anthropic-ai/claude-code@2.1.358
cd "$INSTALL_DIR"
programs=(node_modules/@anthropic-ai/claude-code-*/claude)
ln -s "${programs[0]}" claude
./claude --version
