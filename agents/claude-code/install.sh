npm install --prefix "$INSTALL_DIR" --ignore-scripts @anthropic-ai/claude-code@2.1.358
cd "$INSTALL_DIR"
# npm 9 installs the builds for both glibc and musl. The package's own script picks the right one.
node node_modules/@anthropic-ai/claude-code/install.cjs
ln -s node_modules/.bin/claude claude
./claude --version
