// What can be read from the program's files: where it starts, what it needs, which paths it names.
const fs = require("fs");
const { builtinModules } = require("module");
const path = require("path");
const sandbox = require("./sandbox.cjs");
const { TOOLING, installTsx, isTypeScript } = require("./typescript.cjs");

const STRING_OR_COMMENT =
  /("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\\.)|\/\/.*|\/\*[^]*?\*\//g;
const IMPORT = /(?:(?<![.\w])(?:require|import)\s*\(\s*|^\s*(?:import|export)\b(?! type\b)[^;'"`]*?(?:\bfrom|(?<=import))\s*)['"]([^'"\n]+)['"]/gm;
const CONSTANT = /\bconst (\w+) = ['"`]([\w./-]+)['"`]/g;
const IS_TEST = /(^|[/._-])(tests?|spec)([/._-]|$)/;
const MODULE_SYNTAX = /^\s*(import\s[^(]|export\s)/m;
const COMMONJS = /\brequire\.main\b|(?<!const )\b__dirname\b|\bmodule\.exports\b|= require\(/;
const ROUTE = /(\w+)\s*\.(get|route|use)\(\s*\[?\s*['"`](\/[\w./:-]*)['"`]/g;

const tidy = (route) => route.replace(/\/+/g, "/").replace(/(.)\/$/, "$1");
const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");

function sourcesIn(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const name = path.join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : sourcesIn(name);
    return entry.isFile() && /(?<!\.d)\.[cm]?[jt]s$/.test(name) && !IS_TEST.test(name) ? [name] : [];
  });
}

class Project {
  constructor() {
    process.chdir(process.env.SOURCE);
    this.response = read(".response.md");
    this.enterFolder();
    this.code = new Map(
      sourcesIn(".").map((name) => [name, read(name).replace(STRING_OR_COMMENT, (_, kept) => kept ?? "")]),
    );
    this.text = [...this.code.values()].join("\n");
    try {
      this.manifest = JSON.parse(read("package.json") || "null");
    } catch {
      this.fault = "its package.json is not JSON";
    }
    const imported = [...this.text.matchAll(IMPORT)]
      .map((found) => found[1])
      .filter((name) => !/^([./#]|node:)/.test(name))
      .map((name) => name.split("/", name.startsWith("@") ? 2 : 1).join("/"))
      .filter((name) => !builtinModules.includes(name));
    this.dependencies = [...new Set([...imported, ...Object.keys(this.manifest?.dependencies ?? {})])];
    this.foreign = this.dependencies.filter((name) => name !== "express" && !TOOLING.test(name));
    this.hasTypeScript = [...this.code.keys()].some(isTypeScript);
    const usesEnvFile = this.response.includes("--env-file") && fs.existsSync(".env");
    this.nodeOptions = usesEnvFile ? ["--env-file=.env"] : [];
  }

  // An agent may have put the whole project into one folder.
  enterFolder() {
    const names = fs.readdirSync(".").filter((name) => !name.startsWith("."));
    const isEntered = (name) => !names[1] && this.response.includes(`cd ${name}`) && fs.statSync(name).isDirectory();
    const inner = names.filter((name) => isEntered(name) || fs.existsSync(path.join(name, "package.json")));
    if (!fs.existsSync("package.json") && inner.length === 1) process.chdir(inner[0]);
  }

  // A lone nameless block is server.js, whatever the answer's own package.json calls it.
  get entry() {
    const named = [this.manifest?.scripts?.start?.match(/[\w./-]+\.[cm]?[jt]s\b/)?.[0], this.manifest?.main];
    const names = [...this.code.keys()];
    const listens = names.find((name) => /\.listen\s*\(/.test(this.code.get(name)));
    const declared = named.find((name) => typeof name === "string" && this.code.has(path.normalize(name)));
    return declared ?? listens ?? names.find((name) => /(server|app|index)\./.test(name)) ?? names[0];
  }

  // TypeScript is often written with imports and compiled to CommonJS.
  get moduleType() {
    const isCompiled = this.hasTypeScript && COMMONJS.test(this.text) && !this.text.includes("import.meta");
    return MODULE_SYNTAX.test(this.code.get(this.entry)) && !isCompiled ? "module" : "commonjs";
  }

  // The code, with its constants filled in.
  get filled() {
    const constants = new Map([...this.text.matchAll(CONSTANT)].map((found) => found.slice(1)));
    return this.text.replace(/\$\{(\w+)\}/g, (whole, name) => constants.get(name) ?? whole);
  }

  // The paths for which the code declares a GET. A router's are behind the paths that are mounted.
  get routes() {
    const calls = [...this.filled.matchAll(ROUTE)].map(([, owner, verb, route]) => ({ owner, verb, route }));
    const mounts = calls.filter(({ verb }) => verb === "use").map(({ route }) => route);
    const prefixes = (owner) => (owner === "app" || !mounts.length ? [""] : mounts);
    const gets = calls.filter(({ verb }) => verb !== "use");
    return gets.flatMap(({ owner, route }) => prefixes(owner).map((prefix) => tidy(prefix + route)));
  }

  // Each path that the code names, alone and behind each other one, since routers are mounted.
  get paths() {
    const literals = [...this.filled.matchAll(/['"`](\/[\w./:-]*)['"`]/g)].map((found) => found[1]);
    const told = [...this.response.matchAll(/(?:localhost|127\.0\.0\.1):\d+(\/[\w./-]*)/g)].map((f) => f[1]);
    const parts = [...new Set(literals)].slice(0, 25);
    const joined = parts.flatMap((first) => parts.map((second) => first + second));
    const all = [...parts, ...told, "/products", "/api/products", ...joined];
    return [...new Set(all.map(tidy))];
  }

  // Returns why it cannot be installed, if so. Throws if that is the registry's fault.
  install() {
    if (this.fault) return this.fault;
    if (!this.entry) return "it has only tests";
    if (!this.manifest || (this.hasTypeScript && !this.manifest.type)) {
      sandbox.write("package.json", JSON.stringify({ ...this.manifest, type: this.moduleType }));
    }
    if (this.hasTypeScript) this.nodeOptions.push(...installTsx());
    // Answers tell the reader to install what they import. With no version, that gets the latest.
    const needed = this.dependencies.filter((name) => !TOOLING.test(name));
    const unlisted = needed.filter((name) => !this.manifest?.dependencies?.[name]);
    const options = ["--ignore-scripts", "--omit=dev", "--loglevel=error", "--"];
    const done = sandbox.run(["npm", "install", ...options, ...unlisted]);
    if (done.status === 0) return "";
    const code = done.stderr?.match(/code (E404|ETARGET|ERESOLVE|EINVALID\w+|EJSONPARSE|EUNSUPPORTED\w+)/);
    if (!code) throw new Error(`npm install failed: ${done.error ?? done.stderr}`);
    return `its packages do not install (${code[1]})`;
  }
}

module.exports = { Project };
