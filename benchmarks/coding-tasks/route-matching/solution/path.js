/** Returns the decoded segments of a URL's path, or null if an escape is malformed. */
function segments(url) {
  try {
    return url.split("?")[0].split("/").filter(Boolean).map(decodeURIComponent);
  } catch (error) {
    if (error instanceof URIError) return null;
    throw error;
  }
}

module.exports = { segments };
