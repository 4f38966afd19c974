// A report arrives after its page, a part at a time.
import { $, fill, notices, on } from "./dom.js";

const report = $("#report");

let shownPart = 0;

async function show(part) {
  shownPart = Number(part);
  const url = new URL(report.dataset.source, location.href);
  url.searchParams.set("part", part);
  const response = await fetch(url).catch(() => null);
  if (response?.redirected) return location.reload();
  const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  if (response?.ok) fill(report, [...page.body.childNodes]);
  else fill(report, notices([$("#fault", page)?.textContent ?? "The report could not be fetched."], "bad"));
}

if (report) show(0);
if (report && "isLive" in report.dataset) setInterval(() => !document.hidden && !shownPart && show(0), 60_000);
on("click", "[data-part]", (button) => show(button.dataset.part).then(() => report.scrollIntoView()));
