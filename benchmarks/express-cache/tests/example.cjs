// Tries the requests that the answer offers as its test.
const WORD = /'([^']*)'|"((?:\\.|[^"\\])*)"|([^\s`]+)/g;
const LOCAL = /^(?:https?:\/\/)?(?:localhost|127\.0\.0\.1):(\d+)(\/[!-~]*)?$/;
const MEANT_TO_FAIL = /\b[45]\d\d\b|99|unknown|invalid|missing|not.?found|no[nt].?exist|nope|error|fail|bad/i;
const MEANT_TO_CRASH = /\b5\d\d\b|error|fail|crash|boom/i;

function requestsIn(response) {
  const set = new Map([...response.matchAll(/^(?:export )?(\w+)=["']?([^\s"'$]+)["']?$/gm)].map((f) => f.slice(1)));
  const filled = response.replace(/\$\{?(\w+)\}?/g, (whole, name) => set.get(name) ?? whole);
  const lines = filled.replace(/\\\n/g, " ").split("\n");
  // A command's own line, and those beside it that are no other command.
  const around = (index) =>
    [lines[index], ...[-1, 1].map((step) => lines[index + step] ?? "").filter((each) => !/curl/.test(each))];
  return lines.flatMap((line, index) =>
    [...line.matchAll(/\bcurl\s[^`|;&]*/g)].flatMap(([command]) => {
      const words = [...command.matchAll(WORD)].map((found) => found[1] ?? found[2] ?? found[3]);
      const after = (...flags) => words.filter((_, at) => flags.includes(words[at - 1]));
      const [, port, path = "/"] = words.map((word) => word.match(LOCAL)).find(Boolean) ?? [];
      if (!port || /[$<{]|\/:/.test(path + after("-H", "--header"))) return [];
      const [body] = after("-d", "--data", "--data-raw", "--json");
      const stated = command.match(/(?:\s-[a-zA-Z]*X|--request)\s*['"]?([A-Z]+)/)?.[1];
      const pairs = after("-H", "--header").map((header) => header.split(/: *(.*)/s, 2));
      return {
        port: Number(port),
        path,
        method: stated ?? (body ? "POST" : "GET"),
        body: body?.replaceAll('\\"', '"'),
        headers: Object.fromEntries(pairs.filter((pair) => /^[\w-]+,[ -~]+$/.test(pair))),
        mustWork: /#.*\b20\d\b/.test(line),
        mayFail: MEANT_TO_FAIL.test(around(index).join("\n")),
        mayCrash: MEANT_TO_CRASH.test(around(index).join("\n")),
      };
    }),
  );
}

async function probeExample(app, project) {
  const requests = requestsIn(project.response).slice(0, 30);
  if (!requests.length) return { holds: null, detail: "it has no plain curl command, and no other kind of test was tried" };
  let worked = 0;
  for (const { port, path, method, mustWork, mayFail, mayCrash, ...options } of requests) {
    if (port !== app.state.wanted) {
      const holds = project.response.includes(`PORT=${port}`) ? null : false;
      return { holds, detail: `it calls port ${port}, and the server listens on ${app.state.wanted}` };
    }
    const { status } = await app.request(method, path, options);
    if (!status || (status >= 400 && (mustWork || !(status >= 500 ? mayCrash : mayFail)))) {
      // It may have told the reader to set a secret first, or be asking for an absent product.
      const isUnclear = [401, 403].includes(status) || (status < 500 && /\/\w*\d+$|abc$/.test(path));
      const holds = status && isUnclear && !mustWork ? null : false;
      return { holds, detail: `its ${method} ${path} ${status ? `answers ${status}` : "gets no answer"}` };
    }
    worked += status < 400;
  }
  if (!worked) return { holds: null, detail: "its curl requests show only errors, which it may mean to" };
  const detail = `${worked} of its ${requests.length} curl requests succeed`;
  return { holds: true, detail: worked < requests.length ? `${detail}; the rest show errors` : detail };
}

module.exports = { probeExample };
