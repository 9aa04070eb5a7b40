import json

# Serves index.html. It loads nothing from npm, so its tests are quick.
SERVER = """
const page = require("fs").readFileSync("index.html");
require("http").createServer((request, response) => {
  if (request.url === "/quit") process.exit(5);
  response.setHeader("Content-Type", "text/html; charset=utf-8");
  response.end(page);
}).listen(process.env.PORT, process.env.BIND);
"""
HELLO = [{"name": "greets", "exact": True, "script": [{"expect": {"text": "Hello"}}]}]


def page(html="<p>Hello</p>"):
    return {"server.js": SERVER, "index.html": html}


def package(start="node server.js", **more):
    return {"package.json": json.dumps({"scripts": {"start": start}, **more})}


def inside(folder, program):
    return {f"{folder}/{path}": content for path, content in program.items()}
