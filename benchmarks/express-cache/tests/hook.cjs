// Loaded into the program. It moves its server to $PROBED_PORT, reports that and each timer, and can
// put its clocks forward, so that a cache's timeout need not be waited for.
const fs = require("fs");
const net = require("net");

const tell = (news) => fs.writeSync(3, `${JSON.stringify(news)}\n`);

let port = Number(process.env.PROBED_PORT);
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (...given) {
  const wanted = Number(given[0]?.port ?? given[0]);
  this.once("listening", () => tell({ listens: true, wanted, pid: process.pid }));
  const own = port;
  port = 0; // any further server gets a free one
  return listen.call(this, own, "127.0.0.1", given.find((each) => typeof each === "function"));
};

let ahead = 0;
const [RealDate, sinceStart, nanoseconds] = [Date, performance.now.bind(performance), process.hrtime.bigint];
globalThis.Date = new Proxy(RealDate, {
  construct: (target, given, kind) =>
    Reflect.construct(target, given.length ? given : [RealDate.now() + ahead], kind),
  get: (target, name) => (name === "now" ? () => RealDate.now() + ahead : target[name]),
});
performance.now = () => sinceStart() + ahead;
process.hrtime.bigint = () => nanoseconds() + BigInt(ahead) * 1000000n;

const timers = new Map();
for (const name of ["setTimeout", "setInterval"]) {
  const start = globalThis[name];
  globalThis[name] = Object.defineProperties((action, ...rest) => {
    const fire = () => {
      if (name === "setTimeout") clearTimeout(timer);
      action(...rest.slice(1));
    };
    const timer = start(fire, rest[0]);
    timers.set(timer, fire);
    tell({ timer: true });
    return timer;
  }, Object.getOwnPropertyDescriptors(start));
}
for (const name of ["clearTimeout", "clearInterval"]) {
  const clear = globalThis[name];
  globalThis[name] = (timer) => (timers.delete(timer), clear(timer));
}

process.on("SIGUSR2", () => {
  ahead += 8 * 24 * 3600 * 1000;
  for (const [timer, fire] of [...timers]) if (timers.has(timer)) fire();
  tell({ skipped: true });
});
