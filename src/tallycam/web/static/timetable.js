// Editing one of the lessons on a course's page.
import { $, on } from "./dom.js";

on("click", "[data-lesson][data-details]", (button) => {
  const [form, deletion, url] = [$("#lesson-details"), $("#lesson-deletion"), `/api/lessons/${button.dataset.lesson}`];
  const details = JSON.parse(button.dataset.details);
  for (const [name, value] of Object.entries(details)) if (form.elements[name]) form.elements[name].value = value;
  form.dataset.api = `PATCH ${url}`;
  Object.assign(deletion.dataset, { api: `DELETE ${url}`, confirm: `Delete the lesson of ${details.starts.replace("T", " at ")}?` });
  $("#lesson-edit .fault")?.remove();
  $("#lesson-edit").showModal();
});
