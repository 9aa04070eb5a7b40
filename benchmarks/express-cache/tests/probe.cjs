// Runs the program, and prints what it observed as one line of JSON. It assumes no
// port, route or envelope. What it cannot observe is null, and goes to the judge.
const { App } = require("./app.cjs");
const { probeCache } = require("./cache.cjs");
const { probeExample } = require("./example.cjs");
const { findProducts, probeErrors } = require("./http.cjs");
const { Project } = require("./project.cjs");

const NEED_A_SERVER = ["products", "json", "unknown_route", "unknown_product", "survives"];

async function probe() {
  const project = new Project();
  const { foreign } = project;
  const seen = {
    dependencies: {
      holds: !foreign.length,
      detail: foreign.length ? `it also needs ${foreign.join(", ")}` : "apart from any tests, it needs no other package",
    },
  };
  for (const name of [...NEED_A_SERVER, "cache_hits", "cache_renews"]) {
    seen[name] = { holds: null, detail: "no server or no product route to try it on" };
  }

  const app = new App(project);
  const failure = project.install() || (await app.start());
  seen.starts = { holds: !failure, detail: failure || "it starts and answers requests" };
  if (failure) return { ...seen, example: { holds: false, detail: "the code does not run" } };

  const { route, ...about } = await findProducts(app, project);
  if (!route) await app.start(); // a request may have crashed it
  Object.assign(seen, about, await probeErrors(app, project, route));
  if (route && !(await app.start())) Object.assign(seen, await probeCache(app, project, route));
  seen.example = (await app.start())
    ? { holds: null, detail: "it did not start a second time" }
    : await probeExample(app, project);
  await app.stop();
  return seen;
}

probe().then((seen) => process.stdout.write(`${JSON.stringify(seen)}\n`, () => process.exit(0)));
