const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Router } = require("../src/router");

test("a parameter is captured", () => {
  const router = new Router();
  router.add("GET", "/users/:id", "show");
  assert.deepEqual(router.find("GET", "/users/7?full=1"), { handler: "show", params: { id: "7" } });
  assert.equal(router.find("POST", "/users/7"), null);
});
