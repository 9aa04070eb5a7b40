// Playwright cannot answer these two pickers, so they become a download and a file input.
window.showSaveFilePicker = async ({ suggestedName = "file" } = {}) => ({
  name: suggestedName,
  createWritable: async () => {
    const parts = [];
    return {
      write: async (part) => void parts.push(part?.type === "write" ? part.data : part),
      close: async () => {
        const href = URL.createObjectURL(new Blob(parts));
        Object.assign(document.createElement("a"), { href, download: suggestedName }).click();
      },
    };
  },
});

window.showOpenFilePicker = () =>
  new Promise((resolve) => {
    const input = Object.assign(document.createElement("input"), { type: "file" });
    input.onchange = () =>
      resolve([...input.files].map((file) => ({ name: file.name, getFile: async () => file })));
    input.click();
  });

// Chromium would report a logged object by a short preview, which hides most of it.
for (const name of ["log", "info", "debug", "warn", "dir", "table"]) {
  const write = console[name];
  const spelled = (part) => {
    try {
      const isData = Array.isArray(part) || Object.getPrototypeOf(part) === Object.prototype;
      return isData ? JSON.stringify(part).slice(0, 2000) : part;
    } catch {
      return part;
    }
  };
  console[name] = (...parts) => write(...parts.map(spelled));
}
