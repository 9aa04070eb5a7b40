const page = require("fs").readFileSync("index.html");
require("http").createServer((request, response) => response.end(page)).listen(process.env.PORT);
