// Cameras' pictures, and the form that adds or edits one.
import { callApi, request, toast, withErrorDisplay, formValues } from "./api.js";
import { $, $$, el, fill, on, pause, pointerPosition, svg } from "./dom.js";

async function showPicture(card, method, path) {
  const name = $("[data-camera]", card).dataset.camera;
  const [screen, response] = [$(".screen", card), await request(method, `${path}?name=${encodeURIComponent(name)}`)];
  const image = el("img", { src: URL.createObjectURL(await response.blob()), alt: `The picture of ${name}` });
  await image.decode();
  URL.revokeObjectURL($("img", screen)?.src ?? "");
  fill(screen, image);
}

on("click", "[data-test]", async (button) => {
  const progressToast = toast("Asking the camera…", "working");
  await withErrorDisplay(() => showPicture(button.closest(".card"), "POST", "/api/camera/test").then(() => toast("The camera works.")));
  progressToast.remove();
});

const form = $("#camera");

const role = () => form.dataset.role ?? form.elements.role.value;
const typedLines = () => (role() === "traffic" ? form.elements.lines.value.split(";").map((text) => text.trim()).filter(Boolean) : []);
const parseCoordinates = (text) => text.split("=").at(-1).split(",").map(Number);

function showRole() {
  for (const group of $$("[data-roles]")) group.disabled = group.hidden = !group.dataset.roles.includes(role());
}

function showLines() {
  const ends = typedLines().map(parseCoordinates).filter((line) => line.length === 4);
  if ($("#preview g")) fill($("#preview g"), ends.map(([x1, y1, x2, y2]) => svg("line", { x1, y1, x2, y2 })));
}

/** Fetches a frame from the address that was typed, or else from the saved one. */
async function fetchTestFrame() {
  if (form.elements.source.value) {
    const { jpeg, ...size } = await callApi("POST", "/api/cameras/test", { role: role(), ...formValues(form) });
    return { href: `data:image/jpeg;base64,${jpeg}`, ...size };
  }
  const picture = await (await request("POST", `/api/camera/test?name=${encodeURIComponent(form.dataset.camera)}`)).blob();
  const { width, height } = await createImageBitmap(picture);
  return { href: URL.createObjectURL(picture), width, height };
}

async function testCamera() {
  if (!form.elements.source.reportValidity()) return;
  $("#test").disabled = true;
  fill($("#verdict"), "Asking the camera…");
  const frame = await withErrorDisplay(fetchTestFrame, $("#preview").parentNode);
  $("#test").disabled = false;
  fill($("#verdict"), frame && `The camera works, at ${frame.width} × ${frame.height} pixels.`);
  if (!frame) return;
  fill($("#preview"), svg("svg", { viewBox: `0 0 ${frame.width} ${frame.height}` }, svg("image", frame), svg("g")));
  showLines();
}

/** Which ends of a line a drag from this point moves: one, both or neither. */
function grabbedEnds([x1, y1, x2, y2], [x, y], radius) {
  const nearEnd = [Math.hypot(x - x1, y - y1), Math.hypot(x - x2, y - y2)].findIndex((distance) => distance < radius);
  const along = ((x - x1) * (x2 - x1) + (y - y1) * (y2 - y1)) / ((x2 - x1) ** 2 + (y2 - y1) ** 2);
  const isOnLine = along > 0 && along < 1 && Math.hypot(x1 + along * (x2 - x1) - x, y1 + along * (y2 - y1) - y) < radius;
  return nearEnd >= 0 ? [nearEnd] : isOnLine ? [0, 1] : [];
}

on("input", "#camera", () => (showRole(), showLines()));
on("click", "#test", testCamera);
on("pointerdown", "#preview svg", (drawing, event) => {
  if (role() !== "traffic") return;
  const [lines, start, { width, height }] = [typedLines(), pointerPosition(drawing, event), drawing.viewBox.baseVal];
  const grips = lines.map((text) => grabbedEnds(parseCoordinates(text), start, 12 / drawing.getScreenCTM().a));
  const index = grips.findIndex((ends) => ends.length);
  const [row, ends, before] = index < 0 ? [lines.length, [1], [...start, ...start]] : [index, grips[index], parseCoordinates(lines[index])];
  const name = lines[row]?.match(/.*=/)?.[0] ?? "";
  event.preventDefault();
  drawing.setPointerCapture(event.pointerId);
  drawing.onpointerup = () => (drawing.onpointermove = null);
  drawing.onpointermove = (move) => {
    const pointer = pointerPosition(drawing, move);
    const moveCoordinate = (value, axis) => Math.min(Math.max(value + pointer[axis] - start[axis], 0), [width, height][axis]);
    lines[row] = name + before.map((value, place) => (ends.includes(place >> 1) ? moveCoordinate(value, place % 2) : value)).join(",");
    form.elements.lines.value = lines.join("; ");
    form.dispatchEvent(new Event("input", { bubbles: true }));
  };
});

if (form) showRole();
if (form?.dataset.role === "traffic") testCamera();
for (; !form; await pause(1000)) {
  const cards = document.hidden ? [] : $$("[data-healthy='1']").map((head) => head.closest(".card"));
  await Promise.allSettled(cards.map((card) => showPicture(card, "GET", "/api/camera/preview")));
}
