// The program's sandbox, which the probe reaches only through $RUN.
const { spawn, spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");

// Runs in the same folder there as we are reading in $SOURCE.
function inFolder(script, words) {
  const folder = path.relative(fs.realpathSync(process.env.SOURCE), process.cwd());
  return ["bash", "-c", `cd "./$0" && ${script}`, folder, ...words];
}

const run = (words, input) => spawnSync(process.env.RUN, inFolder('exec "$@"', words), { input, encoding: "utf8" });

// Returns the file's whole path there.
function write(file, text) {
  const done = run(["bash", "-c", 'cat > "$0" && realpath "$0"', file], text);
  if (done.status !== 0) throw new Error(`${file} could not be written: ${done.error ?? done.stderr}`);
  return done.stdout.trim();
}

// All that the command prints comes as stderr, and its descriptor 3 as stdout.
const start = (words) =>
  spawn(process.env.RUN, inFolder('exec "$@" 3>&1 >&2', words), { stdio: ["ignore", "pipe", "pipe"] });

module.exports = { run, start, write };
