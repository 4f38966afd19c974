// A student's own pages: signing in with a link, querying a mark, and checking in.
import { callApi, withErrorDisplay } from "./api.js";
import { $, fill, on } from "./dom.js";

/** What follows the `#`. It is taken out of the address, so that Back or a reload does not send it again. */
function takeFragment() {
  const fragment = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  return fragment;
}

on("click", "[data-query]", (button) => {
  const form = $("#query form");
  form.dataset.api = `POST /api/my/lessons/${button.dataset.query}/queries`;
  form.reset();
  fill($("h2", form), button.ariaLabel);
  $("#query").showModal();
});

function describeCheckIn({ course, starts_at: startsAt, status, decided_by_staff: isDecided, is_visit: isVisit }) {
  const lesson = `the ${startsAt.slice(11, 16)} lesson of ${course}`;
  if (isVisit) return `You are checked in to ${lesson}, which is another group's. It counts only if the teacher credits it.`;
  if (!isDecided) return `You are checked in to ${lesson}, and marked ${status}.`;
  return `Your check-in to ${lesson} is recorded, but staff have already marked you ${status}. Tell the teacher if that is wrong.`;
}

async function checkIn(form) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  const result = await withErrorDisplay(() => callApi("POST", "/api/my/check-in", { code: form.elements.code.value }), form);
  form.ariaBusy = "false";
  form.reset();
  form.hidden = Boolean(result);
  const notice = Object.assign($("#checked-in"), { hidden: !result });
  if (result) fill(notice, describeCheckIn(result)).classList.toggle("good", !result.is_visit && ["present", "late"].includes(result.status));
}

on("submit", "#check-in", (form, event) => {
  event.preventDefault();
  checkIn(form);
});

function useFragment() {
  if (!location.hash) return;
  // A link keeps its secret until it is used, because a mail app may still pass the address to the real browser.
  if ($("#link")) $("#link").elements.secret.value = location.hash.slice(1);
  if ($("#check-in")) {
    $("#check-in").elements.code.value = takeFragment();
    checkIn($("#check-in"));
  }
}
// The secret must not stay in a shared computer's Back list.
on("submit", "#link", takeFragment);
// A second scan in the same tab changes only the fragment.
addEventListener("hashchange", useFragment);
useFragment();
