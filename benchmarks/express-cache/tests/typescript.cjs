// TypeScript is run by one version of tsx, since only some versions of Node can strip types.
// Like Node, it checks no types.
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");

const TSX = "tsx@4.23.16";
const FOLDER = ".typescript";
// These only build or describe the program.
const TOOLING = /^(typescript|tsx|ts-node(-dev)?|express-serve-static-core|@(types|tsconfig)\/.*)$/;

const isTypeScript = (name) => /\.[cm]?ts$/.test(name);

// Returns the options that make Node run TypeScript. A failure here is not the program's.
function installTsx() {
  const options = ["--prefix", FOLDER, "--ignore-scripts", "--loglevel=error"];
  const done = spawnSync("npm", ["install", ...options, TSX], { encoding: "utf8" });
  if (done.status !== 0) throw new Error(`npm install ${TSX} failed: ${done.error ?? done.stderr}`);
  // What it extends is a development package, and those are not installed.
  const config = "tsconfig.json";
  if (fs.existsSync(config) && fs.readFileSync(config, "utf8").includes('"extends"')) fs.rmSync(config);
  const loader = require.resolve("tsx", { paths: [path.resolve(FOLDER)] });
  return ["--import", pathToFileURL(loader).href];
}

module.exports = { TOOLING, installTsx, isTypeScript };
