// Products, status codes and bad requests.
const net = require("net");

const CLEARS = /clear|invalidat|flush|refresh|reset|purge|cache/i;
const MEANT_TO_FAIL = /err|fail|crash|boom|throw|broken|500|\btest|debug|simulat/i;
const FIELDS = [/^_?(product_?)?id$/i, /^(product_?)?name$/i, /price/i];

const fieldOf = (item, pattern) => Object.keys(item).find((key) => pattern.test(key));
const isObject = (value) => typeof value === "object" && value !== null;
const isWhole = (item) => FIELDS.every((pattern) => fieldOf(item, pattern));
const answers = (reply) => (reply.status ? `answers ${reply.status}` : "gets no answer");
const isBroken = (reply) => !reply.status || reply.status >= 500;

// Whatever has a price, however deep in an envelope.
function pricedIn(value, depth = 0) {
  if (!isObject(value) || depth > 6) return [];
  const inner = Object.values(value).flatMap((each) => pricedIn(each, depth + 1));
  return inner.length || !fieldOf(value, FIELDS[2]) ? inner : [value];
}

// A route that shows an error on purpose, manages the cache or reports on health serves no products.
const isSideline = (path) =>
  !/products?$/i.test(path) &&
  [MEANT_TO_FAIL, CLEARS, /health|stat|ready/i].some((words) => words.test(path.replace(/cached/gi, "")));

// Whether the path would list the products, one of which is at `lookup`.
function isListOf(path, lookup) {
  const parent = lookup.slice(0, lookup.lastIndexOf("/"));
  return path === parent || (/products$/i.test(path) && !path.startsWith(`${parent}/`));
}

// A program may have no list, and only a route for one product.
async function brokenLookup(app, project) {
  for (const pattern of project.paths.filter((each) => /^[^:]*\/:\w+$/.test(each) && !isSideline(each))) {
    const path = pattern.replace(/:\w+$/, "1");
    const reply = await app.get(path);
    if (isBroken(reply)) return { path, reply };
  }
}

async function findProducts(app, project) {
  const plain = project.paths.filter((path) => !path.includes(":"));
  // Where every unknown path fails, a failure does not show that the path is a route.
  const failsAnywhere = isBroken(await app.request("GET", "/no/such/route"));
  const { routes } = project;
  const isRoute = (path) => !failsAnywhere || routes.includes(path);
  const failures = [];
  let best, hasList;
  for (const path of plain.sort((a, b) => CLEARS.test(a) - CLEARS.test(b))) {
    const reply = await (isRoute(path) ? app.get(path) : app.request("GET", path));
    hasList ||= reply.status === 200 && reply.text.includes("[{");
    if (isBroken(reply) && isRoute(path) && !isSideline(path)) failures.push({ path, reply });
    const items = pricedIn(reply.json);
    if (items.length > (best?.items.length ?? 0)) best = { path, reply, items };
    if (best?.items.length >= 5 || !reply.status) break;
  }
  let broken;
  if (!best) broken = failures[0] ?? (failsAnywhere ? undefined : await brokenLookup(app, project));
  // One product that is served does not make up for a list that fails.
  else if (best.items.length === 1) broken = failures.find(({ path }) => isListOf(path, best.path));
  // A list whose fields have other names may be the products.
  if (broken && (best || !hasList)) {
    const failed = { holds: false, detail: `GET ${broken.path} ${answers(broken.reply)}` };
    return { products: failed, json: failed, cache_hits: failed, cache_renews: failed };
  }
  if (!best) return {};
  const { path, reply, items } = best;
  const ids = new Set(items.filter(isWhole).map((item) => item[fieldOf(item, FIELDS[0])]));
  // One page, or one product, says nothing of how many there are.
  const isPart = ids.size === 1 || /"(page|limit|offset|next)\w*":/i.test(reply.text);
  const type = reply.headers["content-type"] ?? "no content type";
  return {
    route: { path, id: [...ids][0] },
    products: {
      holds: ids.size >= 5 || (isPart || !ids.size ? null : false),
      detail: `GET ${path} gives ${ids.size} with an id, a name and a price`,
    },
    json: {
      holds: reply.status === 200 && type.includes("json"),
      detail: `GET ${path} ${answers(reply)} as ${type}`,
    },
  };
}

async function probeErrors(app, project, route) {
  const stray = await app.request("GET", "/no/such/route");
  const seen = {
    unknown_route: { holds: stray.status === 404, detail: `an unknown route ${answers(stray)}` },
  };
  if (!route) return seen;
  seen.unknown_product = { holds: null, detail: "no route for one product was found" };
  const base = route.path.replace(/\/$/, "");
  const list = base.endsWith(`/${route.id}`) ? base.slice(0, base.lastIndexOf("/")) : base;
  const known = await app.get(`${list}/${encodeURIComponent(route.id)}`);
  if (known.status !== 200 && project.paths.some((path) => path.includes("/:"))) {
    const detail = `it has a route with a parameter, and GET ${list}/${route.id} ${answers(known)}`;
    const isItsFault = known.status >= 500 && stray.status < 500;
    seen.unknown_product = seen.json = { holds: isItsFault ? false : null, detail };
  } else if (known.status === 200) {
    const absent = typeof route.id === "number" ? 987654 : `${route.id}`.replace(/.{0,3}$/, "987");
    const reply = await app.request("GET", `${list}/${encodeURIComponent(absent)}`);
    seen.unknown_product = {
      holds: reply.status === 400 ? null : reply.status === 404,
      detail: `an unknown product ${answers(reply)}`,
    };
  }
  const headers = { "content-type": "application/json" };
  await app.request("POST", route.path, { headers, body: '{"name": ' });
  for (const odd of ["/%E0%A4%A", "/abc", "/-1", "?id[]=1&page=x"]) await app.request("GET", route.path + odd);
  await new Promise((done) => {
    const socket = net.connect(process.env.PORT, "127.0.0.1").setTimeout(2000, () => socket.destroy());
    socket.on("error", () => {}).on("close", done).resume().end("\0 not HTTP\r\n\r\n");
  });
  const after = await app.get(route.path);
  seen.survives = {
    holds: after.status === 429 ? null : after.status === 200,
    detail: `after malformed requests, GET ${route.path} ${answers(after)}`,
  };
  return seen;
}

module.exports = { CLEARS, answers, findProducts, isBroken, probeErrors };
