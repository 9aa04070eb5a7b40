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
