// Keeping a drawing on the server as it changes, so that leaving the page without counting loses nothing.
import { callApi, toast } from "./api.js";
import { $ } from "./dom.js";

let [pendingScene, activeRequest] = [null, null];

/** Drawings go one at a time, so that a slow older one never replaces a newer. */
export function saveDraft(api, scene) {
  pendingScene = structuredClone(scene);
  activeRequest ??= send(api).finally(() => (activeRequest = null));
}

async function send(api) {
  while (pendingScene) {
    const scene = pendingScene;
    pendingScene = null;
    try {
      $("#draft").hidden = !(await callApi("PUT", `${api}/draft`, scene)).is_draft;
    } catch (error) {
      $(".toast.bad")?.remove();
      toast(`The drawing was not saved. ${error.message}`, "bad");
    }
  }
}

export const whenDraftSaved = () => activeRequest;

addEventListener("beforeunload", (event) => activeRequest && event.preventDefault());
