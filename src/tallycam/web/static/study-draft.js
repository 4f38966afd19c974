// Keeping a drawing on the server as it changes, so that leaving the page without counting loses nothing.
import { call, toast } from "./api.js";
import { $ } from "./dom.js";

let [waiting, sending] = [null, null];

/** Drawings go one at a time, so that a slow older one never replaces a newer. */
export function keepDraft(api, scene) {
  waiting = structuredClone(scene);
  sending ??= send(api).finally(() => (sending = null));
}

async function send(api) {
  while (waiting) {
    const scene = waiting;
    waiting = null;
    try {
      $("#draft").hidden = !(await call("PUT", `${api}/draft`, scene)).is_draft;
    } catch (error) {
      $(".toast.bad")?.remove();
      toast(`The drawing was not saved. ${error.message}`, "bad");
    }
  }
}

export const draftIsKept = () => sending;

addEventListener("beforeunload", (event) => sending && event.preventDefault());
