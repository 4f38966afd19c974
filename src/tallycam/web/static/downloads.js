// Showing the server's downloads of models, while this page waits for work that may need one.
import { isWaitingLong } from "./api.js";
import { $, el, fill, pause } from "./dom.js";

const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

function describe({ file, received_bytes: received, size_bytes: size }) {
  const amount = received ? `${megabytes(received)}${size ? ` of ${megabytes(size)}` : ""} MB` : "connecting";
  const bar = el("progress", { max: size, value: size && received ? received : null, "aria-label": file });
  return el("div", {}, `Fetching the model ${file}: ${amount}`, bar);
}

async function watch() {
  const panel = el("div", { class: "toast stack", id: "downloads" });
  for (; ; await pause(500)) {
    const mayDownload = !document.hidden && (isWaitingLong() || $("[data-may-download]"));
    const response = mayDownload && (await fetch("/api/models/downloads").catch(() => null));
    const downloads = response?.ok ? await response.json().catch(() => []) : [];
    if (!downloads.length) panel.remove();
    else $("#toasts").append(fill(panel, downloads.map(describe)));
  }
}

if ($("header.bar .me")) watch(); // Only staff may ask.
