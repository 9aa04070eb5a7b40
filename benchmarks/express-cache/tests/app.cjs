// The running program.
const fs = require("fs");
const http = require("http");
const path = require("path");
const readline = require("readline");
const { setTimeout: sleep } = require("timers/promises");
const sandbox = require("./sandbox.cjs");

const START_SECONDS = 20;
const WARM_UP_SECONDS = 15; // in all, for each start
const PAUSE_SECONDS = 0.3;

async function until(condition, seconds) {
  const deadline = Date.now() + seconds * 1000;
  while (!condition() && Date.now() < deadline) await sleep(20);
  return condition();
}

// The hook runs inside the program, so its news may be anything.
function hear(state, line) {
  try {
    const news = JSON.parse(line);
    state.timers += news.timer ? 1 : 0;
    state.skipped ||= Boolean(news.skipped);
    if (news.listens && !state.listens) {
      Object.assign(state, { listens: true, wanted: Number(news.wanted), pid: Number(news.pid) });
    }
  } catch {
    // It is not the hook's.
  }
}

class App {
  constructor(project) {
    this.project = project;
  }

  // Starts it afresh. Returns why it does not run, if so.
  async start() {
    await this.stop();
    const hook = sandbox.write(".hook.cjs", fs.readFileSync(path.join(__dirname, "hook.cjs")));
    // The program is left to choose its own port, which its examples use.
    const env = ["env", "-u", "PORT", `PROBED_PORT=${process.env.PORT}`];
    const child = sandbox.start([...env, "node", "--require", hook, ...this.project.nodeOptions, this.project.entry]);
    const state = (this.state = { child, log: "", timers: 0, waited: 0 });
    child.stderr.on("data", (data) => (state.log += state.log.length < 1e6 ? data : ""));
    readline.createInterface(child.stdout).on("line", (line) => hear(state, line));
    child.on("close", (status) => (state.ending = `exits with status ${status}`));
    await until(() => state.listens || state.ending, START_SECONDS);
    if (state.listens && (await this.request("GET", "/proctor-is-it-up")).status) return "";
    await until(() => state.ending, state.listens ? 1 : 0);
    const error = state.log.match(/^\w*Error\b.*/m)?.[0].replaceAll(path.dirname(hook), ".");
    const what = state.listens ? "listens but does not answer" : "never listens";
    if (state.listens && !state.ending) return ""; // only unknown routes hang
    return `it ${what}${state.ending ? `, and ${state.ending}` : ""}${error ? `: ${error}` : ""}`;
  }

  async stop() {
    this.state?.child.kill("SIGKILL");
    await until(() => !this.state || this.state.ending, 10);
  }

  // Over a week goes by.
  async skipAhead() {
    sandbox.run(["bash", "-c", `kill -USR2 ${this.state.pid}`]);
    await until(() => this.state.skipped, 10);
    await sleep(200);
  }

  // A GET that is tried again on a server error, since a program may fail by chance.
  async get(route, options) {
    let reply = await this.request("GET", route, options);
    for (let tries = 1; tries < 3 && reply.status >= 500; tries++) {
      reply = await this.request("GET", route, options);
    }
    return reply;
  }

  // A 503 is waited out, since a program may be warming up.
  async request(method, route, options) {
    let reply = await this.send(method, route, options);
    while (reply.status === 503 && this.state.waited < WARM_UP_SECONDS) {
      this.state.waited += PAUSE_SECONDS;
      await sleep(PAUSE_SECONDS * 1000);
      reply = await this.send(method, route, options);
    }
    return reply;
  }

  // The status is 0 if no answer came. `log` and `timers` are what the request set off.
  async send(method, route, { body, headers, settle = 0 } = {}) {
    const [logged, timers] = [this.state.log.length, this.state.timers];
    const reply = await new Promise((resolve) => {
      const nothing = () => resolve({ status: 0, headers: {}, text: "" });
      if (this.state.ending) return nothing();
      const options = { host: "127.0.0.1", port: process.env.PORT, method, path: route, headers, agent: false };
      const sent = http.request({ ...options, signal: AbortSignal.timeout(10000) }, (answer) => {
        let text = "";
        answer.on("data", (data) => (text += text.length < 1e6 ? data : "")).on("error", nothing);
        answer.on("end", () => resolve({ status: answer.statusCode, headers: answer.headers, text }));
      });
      sent.on("error", nothing).end(body);
    });
    await sleep(settle);
    try {
      reply.json = JSON.parse(reply.text);
    } catch {
      reply.json = undefined;
    }
    return { ...reply, log: this.state.log.slice(logged), timers: this.state.timers - timers };
  }
}

module.exports = { App };
