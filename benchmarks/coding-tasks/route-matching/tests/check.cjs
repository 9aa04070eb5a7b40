const assert = require("node:assert/strict");
const fs = require("node:fs");
const { Router } = require(`${process.cwd()}/src/router`);

function router(...patterns) {
  const made = new Router();
  for (const pattern of patterns) made.add("GET", pattern, pattern);
  return made;
}

function wins(winner, loser, url) {
  for (const each of [router(winner, loser), router(loser, winner)]) {
    assert.equal(each.find("GET", url)?.handler, winner, `${winner} should get ${url}`);
  }
}

const params = (pattern, url) => ({ ...router(pattern).find("GET", url)?.params });

wins("/users/new", "/users/:id", "/users/new");
wins("/files/:name", "/files/*rest", "/files/a");
wins("/a/:x/:y", "/:x/b/c", "/a/b/c");
wins("/a/*rest", "/:x/b", "/a/b");
wins("/users/:id/posts", "/users/new", "/users/new/posts");
wins("/files/*rest", "/files/:name", "/files/a/b");
assert.equal(router("/:b", "/:a").find("GET", "/x").handler, "/:b");

const mixed = router("/*rest", "/users/:id");
mixed.add("POST", "/users/new", "create");
assert.equal(mixed.find("GET", "/users/new").handler, "/users/:id");
assert.equal(mixed.find("PUT", "/users/new"), null);
assert.deepEqual(mixed.list(), ["GET /*rest", "GET /users/:id", "POST /users/new"]);

assert.deepEqual(params("/users/:id", "/users/a%2Fb"), { id: "a/b" });
assert.deepEqual(params("/users/:id", "/users/a%252Fb"), { id: "a%2Fb" });
assert.deepEqual(params("/files/*rest", "/files/a%20b/c"), { rest: "a b/c" });
assert.deepEqual(params("/users/:id", "/users/7/?next=/%E0"), { id: "7" });
wins("/users/new", "/users/:id", "/users/%6Eew");
assert.equal(router("/users/:id", "/*rest").find("GET", "/users/%E0"), null);
assert.equal(router("/files/*rest").find("GET", "/files"), null);

console.log("All checks passed.");
fs.writeFileSync("/logs/verifier/reward.txt", "1\n");
