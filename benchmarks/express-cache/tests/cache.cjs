// Whether the cache hits and is renewed. A program need not show that, so often there is no telling.
const { CLEARS, answers, isBroken } = require("./http.cjs");

const HIT = /"(cached|from_?cache|(cache_?)?hit)":true|"(source|from|origin|cache\w*)":"(cache|hit|memory)|\bx-cache[\w-]*: hit|cache hit|from cache/i;
const MISS = /"(cached|from_?cache|(cache_?)?hit)":false|"(source|from|origin|cache\w*)":"(?!cache|hit|memory)|\bx-cache[\w-]*: (miss|expired|stale)|cache (miss|expired)|from (the )?(database|db|source)/i;

// What the program says of a request: in its body, its headers or its log.
function said(reply) {
  const headers = Object.entries(reply.headers).map(([name, value]) => `${name}: ${value}`);
  const body = JSON.stringify(reply.json ?? null, (_, value) => (Array.isArray(value) ? [] : value));
  const places = [body, headers.join("\n"), reply.log];
  const place = places.find((text) => HIT.test(text) !== MISS.test(text));
  return place && (HIT.test(place) ? "hit" : "miss");
}

async function probeCache(app, project, { path }) {
  const get = () => app.get(path, { settle: 150 });
  const [first, second, third] = [await get(), await get(), await get()];
  if (isBroken(second) && isBroken(third)) {
    const failed = { holds: false, detail: `a repeated GET ${path} ${answers(third)}` };
    return { json: failed, cache_hits: failed, cache_renews: { ...failed, holds: null } };
  }
  // A simulated load or an expiry sets a timer, and a hit sets none.
  const byTimers = !said(second) && first.timers > 0 && !second.timers && !third.timers;
  const isMiss = (reply) => (byTimers ? reply.timers > 0 : said(reply) === "miss");
  if (!byTimers && ![second, third].some((reply) => said(reply) === "hit")) {
    const detail = said(third) ? "it calls every request a miss" : "it shows no sign of hits or misses";
    return { cache_hits: { holds: null, detail }, cache_renews: { holds: null, detail } };
  }
  const hits = byTimers
    ? { holds: null, detail: `only the first GET ${path} sets a timer` }
    : { holds: isMiss(first) || null, detail: `a repeated GET ${path} is a hit` };
  const renews = (holds, detail) => ({ cache_hits: hits, cache_renews: { holds, detail } });

  await app.skipAhead();
  const later = await get();
  if (later.status >= 500) return renews(false, `a week later, GET ${path} ${answers(later)}`);
  if (isMiss(later)) return renews(true, "with its clock put forward, the next request misses");
  if (said(later) !== "hit") return renews(null, "a week later it shows no sign of a hit or a miss");
  const stays = "a week later it is still a hit";
  // If the answer promises a timeout, a route that clears the cache does not make that true.
  const isEnough = /ttl|expir|time.?out/i.test(project.response) ? null : true;
  const clearing = project.paths.filter((each) => CLEARS.test(each) && !each.includes(":"));
  let broken;
  for (const route of clearing.slice(0, 30)) {
    for (const method of ["POST", "DELETE", "PUT", "GET"]) {
      const { status } = await app.request(method, route);
      if (status >= 500) broken ??= `${method} ${route} answers ${status}`;
      if (status >= 200 && status < 300 && isMiss(await get())) {
        return renews(isEnough, `${stays}; after ${method} ${route}, the next request misses`);
      }
    }
  }
  if (broken && !isBroken(await app.request("GET", "/no/such/route"))) return renews(false, `${stays}, and ${broken}`);
  // It may renew in the background, or on a write that we do not know how to make.
  const hasMeans = /Date|time|ttl|interval|clear|delete|invalidat|refresh|\.(post|put|patch|all)\(/i;
  const holds = hasMeans.test(project.text) ? null : false;
  return renews(holds, `${stays}, and no route that was tried clears it`);
}

module.exports = { probeCache };
