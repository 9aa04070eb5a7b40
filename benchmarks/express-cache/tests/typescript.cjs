// TypeScript is run by one version of tsx, since only some versions of Node can strip types.
// Like Node, it checks no types.
const fs = require("fs");
const { pathToFileURL } = require("url");
const sandbox = require("./sandbox.cjs");

const TSX = "tsx@4.23.16";
const FOLDER = ".typescript";
// These only build or describe the program.
const TOOLING = /^(typescript|tsx|ts-node(-dev)?|express-serve-static-core|@(types|tsconfig)\/.*)$/;

const isTypeScript = (name) => /\.[cm]?ts$/.test(name);

// Returns the options that make Node run TypeScript. A failure here is not the program's.
function installTsx() {
  const options = ["--prefix", FOLDER, "--ignore-scripts", "--loglevel=error"];
  const done = sandbox.run(["npm", "install", ...options, TSX]);
  if (done.status !== 0) throw new Error(`npm install ${TSX} failed: ${done.error ?? done.stderr}`);
  // What it extends is a development package, and those are not installed.
  const config = "tsconfig.json";
  if (fs.existsSync(config) && fs.readFileSync(config, "utf8").includes('"extends"')) sandbox.run(["rm", config]);
  const loader = sandbox.run(["node", "-p", `require.resolve("tsx", { paths: [path.resolve("${FOLDER}")] })`]);
  return ["--import", pathToFileURL(loader.stdout.trim()).href];
}

module.exports = { TOOLING, installTsx, isTypeScript };
