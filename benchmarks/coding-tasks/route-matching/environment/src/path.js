/** Returns the decoded segments of a URL's path. */
function segments(url) {
  const path = decodeURIComponent(url.split("?")[0]);
  return path.split("/").filter(Boolean);
}

module.exports = { segments };
