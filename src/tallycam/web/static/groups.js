// Moving the ticked students of one group to another.
import { toast } from "./api.js";
import { $, $$, fill, on } from "./dom.js";

on("click", "[data-change]", (button) => {
  const [card, change] = [button.closest("[data-group]"), button.dataset.change];
  const ticked = $$("[data-student]:checked", card);
  if (!ticked.length) return toast("Tick the students first.");
  const [dialog, { group }] = [$(`#${change}`), card.dataset];
  const form = $("form", dialog);
  form.reset();
  $(".fault", dialog)?.remove();
  const values = { move: { out_of: group }, remove: { group } }[change];
  form.dataset.values = JSON.stringify({ people: ticked.map((box) => box.value), ...values });
  for (const option of $$("option", form)) option.disabled = option.value === group;
  if (form.elements.group) form.elements.group.value = $("option:enabled", form)?.value ?? "";
  fill($("[data-who]", dialog), ticked.map((box) => box.nextElementSibling.firstChild.textContent.trim()).join(", "));
  dialog.showModal();
});

// A refresh reuses the rows, so a tick would otherwise pass to the next student.
document.addEventListener("refreshed", () => $$("[data-student]").forEach((box) => (box.checked = false)));
