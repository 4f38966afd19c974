// Uploading model files. Each goes alone, since together they may be over the limit of one request.
import { callApi, multipart, refresh, toast, withErrorDisplay } from "./api.js";
import { $, on } from "./dom.js";

on("change", "#model-files", async (input) => {
  const [files, added, refusals] = [[...input.files], [], []];
  input.value = "";
  for (const file of files) {
    const waiting = toast(`Uploading ${file.name}…`, "working");
    await callApi("POST", "/api/models/files", multipart({ files: file })).then(
      ({ message }) => added.push(message),
      (error) => refusals.push(error.message),
    );
    waiting.remove();
  }
  await withErrorDisplay(async () => {
    await refresh();
    if (refusals.length) throw new Error(refusals.join("\n"));
    if (added.length) toast(added.join("\n"));
  }, $("#upload-models"));
});
