// Taking the roll, and showing its photo with names on the faces.
import { callApi, multipart, refresh, toast, withErrorDisplay } from "./api.js";
import { $, closeButton, el, fill, modal, notices, on } from "./dom.js";
import { confirmAction } from "./forms.js";
import { findRow, showMark } from "./sheet.js";
import { captureFrame, startCamera, stopCamera } from "./webcam.js";

const ENLARGED_FACE_PX = 44;
const EDGE_MARGIN = 0.06; // of the photo's width. A name centred on a face nearer the edge would be cut off.

// By roll call. The server keeps a photo only while its reviews are open, so these last only as long as the page.
const photos = new Map();
const isTouch = matchMedia("(pointer: coarse)").matches;
let leftFirstPage = false;

async function takeRoll(url, files, at, group) {
  const progressToast = toast("Looking at the faces…", "working");
  await withErrorDisplay(async () => {
    const send = (more) => callApi("POST", url, multipart({ files, at: at || null, group: group || null, liveness: $("#liveness")?.checked, ...more }));
    const result = await send().catch(async (error) => {
      if (error.status !== 409 || !url.startsWith("/api/course/")) throw error;
      const details = [error.message, "For a lesson that exists, go back and add the photo on its page."];
      return (await confirmAction({ question: "Which lesson is this?", details }, "Add an extra lesson")) && send({ new_lesson: true });
    });
    if (!result) return;
    const pictures = await Promise.all(result.photos.map(decodePhoto));
    if (location.pathname !== result.location) {
      history.pushState(null, "", result.location);
      leftFirstPage = true;
    }
    photos.set(result.roll_call, pictures);
    await refresh();
    scrollTo(0, 0);
    fill($("#roll-notices"), notices(result.notices.filter((notice) => notice !== result.advice)));
    toast(result.message);
  });
  progressToast.remove();
}

on("change", "[data-roll]", (input) => {
  const files = [...input.files];
  input.value = "";
  const typedTime = input.dataset.at ?? input.closest("dialog")?.querySelector("[name=at]").value;
  // A phone may strip the time from a photo that it has just taken for this page.
  if (files.length) takeRoll(input.dataset.roll, files, typedTime || (input.hasAttribute("capture") && isTouch && "now"), chosenGroup(input));
});

const chosenGroup = (control) => control.closest("dialog")?.querySelector("[name=group]")?.value;
// "Mark by hand now" is a form of its own in the same dialog.
on("change", "#roll [name=group]", (select) => ($("#roll form").dataset.values = JSON.stringify({ group: select.value })));
on("click", "[data-roll][capture]", (input) => {
  if (!isTouch) input.accept = "image/*,video/*,.heic";
});
addEventListener("popstate", () => leftFirstPage && location.reload());

on("click", "[data-webcam]", async (button) => {
  const video = el("video", { playsinline: true });
  const captureButton = el("button", { class: "primary", disabled: true }, "Take the photo");
  const dialog = modal("Point the camera at the room", [video, el("div", { class: "buttons" }, closeButton("Cancel"), captureButton)], "wide");
  dialog.addEventListener("close", () => stopCamera(video));
  captureButton.onclick = () => {
    const photo = new File([captureFrame(video)], "webcam.jpg");
    dialog.close();
    takeRoll(button.dataset.webcam, [photo], "now");
  };
  await withErrorDisplay(async () => {
    await startCamera(video, { facingMode: "environment", width: { ideal: 4096 } });
    captureButton.disabled = false;
  });
  if (!dialog.open) stopCamera(video);
});

async function decodePhoto({ jpeg, ...photo }) {
  const image = el("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "The room" });
  await image.decode();
  return { ...photo, image };
}

function faceButton(photo, { number, box: [left, top, right, bottom], people, sure }) {
  const rows = people.map((id) => findRow(id)).filter((row) => row && (sure || row.dataset.status !== "absent"));
  const isInReview = rows.some((row) => row.dataset.status === "review");
  const visitor = $(`[data-visitor="${CSS.escape(people[0] ?? "")}"]`);
  const name = visitor ? `${visitor.dataset.name} (visitor)` : rows.map((row) => row.dataset.name).join(" or ") + (isInReview ? "?" : "");
  const { naturalWidth: width, naturalHeight: height } = photo.image;
  const place = { left: left / width, top: top / height, width: (right - left) / width, height: (bottom - top) / height };
  const style = Object.entries(place).map(([side, share]) => `${side}:${100 * share}%`).join(";");
  const mayEnrol = !rows.length && !visitor && $("#stranger") && JSON.parse($("#lesson").dataset.kept).includes(photo.roll_call);
  const onclick = () => (rows.length ? showMark(rows[0]) : mayEnrol && showEnrolDialog(photo, number));
  const edge = place.left < EDGE_MARGIN ? "at-left" : right / width > 1 - EDGE_MARGIN ? "at-right" : "";
  const attributes = { class: `face ${rows[0]?.dataset.status ?? (visitor ? "excused" : "")} ${edge}`, style, onclick, tabindex: mayEnrol ? 0 : -1 };
  return el("button", { ...attributes, "aria-label": name || "An unknown face" }, name ? el("span", {}, name) : null);
}

function photoFigure(photo) {
  const { naturalWidth: width, naturalHeight: height } = photo.image;
  const widths = photo.faces.map(({ box }) => box[2] - box[0]).sort((a, b) => a - b);
  const enlargedPx = Math.max(1.3 * innerWidth, (width * ENLARGED_FACE_PX) / widths[widths.length >> 1]);
  const style = photo.isEnlarged ? `width:${enlargedPx}px` : `max-width:${(80 * width) / height}vh`;
  const picture = el("div", { class: "picture", style }, photo.image, photo.faces.map((face) => faceButton(photo, face)));
  const onclick = () => ((photo.isEnlarged = !photo.isEnlarged), showPhotos());
  const zoom = el("button", { class: "small", onclick }, photo.isEnlarged ? "Show all" : "Enlarge");
  const caption = el("span", { class: "grow" }, "Grey faces were not recognised. The server keeps this photo only until its reviews are settled.");
  return el("figure", { class: "photo" }, el("div", { class: "scroll" }, picture), el("figcaption", { class: "actions" }, caption, zoom));
}

async function showPhotos() {
  const lesson = $("#lesson")?.dataset;
  if (!lesson) return;
  for (const number of JSON.parse(lesson.kept).filter((number) => !photos.has(number))) {
    const storedPhotos = await callApi("GET", `${lesson.apiRoot}/roll-calls/${number}/photos`).catch(() => []);
    photos.set(number, await Promise.all(storedPhotos.map(decodePhoto)));
  }
  fill($("#photos"), JSON.parse(lesson.calls).map((number) => photos.get(number)?.map(photoFigure)));
}

function showEnrolDialog(photo, face) {
  const form = $("#stranger form");
  const url = `${$("#lesson").dataset.apiRoot}/roll-calls/${photo.roll_call}/strangers`;
  Object.assign(form.dataset, { api: `POST ${url}`, ask: url, askWith: "person", values: JSON.stringify({ face }) });
  $("#stranger").showModal();
}

document.addEventListener("refreshed", showPhotos);
showPhotos();
