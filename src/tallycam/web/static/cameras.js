// Cameras' pictures, and the form that adds one.
import { call, request, toast, trying, valuesOf } from "./api.js";
import { $, $$, el, fill, on, pause, pointIn, svg } from "./dom.js";

async function showPicture(card, method, path) {
  const name = $("[data-camera]", card).dataset.camera;
  const [screen, answer] = [$(".screen", card), await request(method, `${path}?name=${encodeURIComponent(name)}`)];
  const image = el("img", { src: URL.createObjectURL(await answer.blob()), alt: `The picture of ${name}` });
  await image.decode();
  URL.revokeObjectURL($("img", screen)?.src ?? "");
  fill(screen, image);
}

on("click", "[data-test]", async (button) => {
  const waiting = toast("Asking the camera…", "working");
  await trying(() => showPicture(button.closest(".card"), "POST", "/api/camera/test").then(() => toast("The camera works.")));
  waiting.remove();
});

const form = $("#camera");

function showRole() {
  for (const group of $$("[data-roles]")) group.disabled = group.hidden = !group.dataset.roles.includes(form.elements.role.value);
}

function showLines() {
  const typed = form.elements.lines.matches(":disabled") ? [] : form.elements.lines.value.split(";");
  const ends = typed.map((line) => line.split("=").at(-1).split(",").map(Number)).filter((line) => line.length === 4);
  if ($("#preview g")) fill($("#preview g"), ends.map(([x1, y1, x2, y2]) => svg("line", { x1, y1, x2, y2 })));
}

on("input", "#camera", () => (showRole(), showLines()));
on("click", "#test", async (button) => {
  if (!form.elements.source.reportValidity()) return;
  button.disabled = true;
  fill($("#verdict"), "Asking the camera…");
  const found = await trying(() => call("POST", "/api/cameras/test", valuesOf(form)), $("#preview").parentNode);
  button.disabled = false;
  fill($("#verdict"), found && `The camera works, at ${found.width} × ${found.height} pixels.`);
  if (!found) return;
  const image = svg("image", { href: `data:image/jpeg;base64,${found.jpeg}`, width: found.width, height: found.height });
  fill($("#preview"), svg("svg", { viewBox: `0 0 ${found.width} ${found.height}` }, image, svg("g")));
  showLines();
});

on("pointerdown", "#preview svg", (drawing, event) => {
  if (form.elements.role.value !== "traffic") return;
  const [lines, start] = [form.elements.lines, pointIn(drawing, event)];
  const earlier = lines.value ? `${lines.value}; ` : "";
  event.preventDefault();
  drawing.setPointerCapture(event.pointerId);
  drawing.onpointerup = () => (drawing.onpointermove = null);
  drawing.onpointermove = (move) => {
    lines.value = earlier + [...start, ...pointIn(drawing, move)].join(",");
    showLines();
  };
});

if (form) showRole();
for (; !form; await pause(1000)) {
  const cards = document.hidden ? [] : $$("[data-healthy='1']").map((head) => head.closest(".card"));
  await Promise.allSettled(cards.map((card) => showPicture(card, "GET", "/api/camera/preview")));
}
