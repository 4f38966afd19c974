// Playing any part of a study. The video element's time is the study's own, in seconds, across files and gaps.
import { callApi, request } from "./api.js";
import { el, fill, select, svg } from "./dom.js";

const SPEEDS = [0.25, 0.5, 1, 1.5, 2, 3, 4, 8];
const [AHEAD_S, BEHIND_S] = [12, 60]; // how much video is held around the present moment
const MIME_TYPE = 'video/mp4; codecs="avc1.42C01F"';

document.head.append(el("link", { rel: "stylesheet", href: "/static/study-player.css" }));

const once = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

/** The date and time of day at a moment of the study, or the time from its start if no date is known. */
export function formatClock({ clock }, timeS) {
  const [fromS, wallS] = clock.findLast(([startS]) => startS <= timeS) ?? clock[0] ?? [0, 0];
  const moment = new Date(1000 * (wallS + timeS - fromS) + 0.5).toISOString();
  return clock.length ? `${moment.slice(0, 10)} ${moment.slice(11, 19)}` : String(Math.floor(timeS / 3600)).padStart(2, "0") + moment.slice(13, 19);
}

/** The first moment of the study at which the clock showed this date and time. */
function parseClock({ clock }, text) {
  const wantedS = Date.parse(`${text}Z`) / 1000;
  const timesS = clock.map(([fromS, wallS]) => fromS + wantedS - wallS);
  return timesS.find((timeS, row) => timeS < (clock[row + 1]?.[0] ?? Infinity));
}

/** Keeps the pieces around the video's present time in its buffer. Returns a function to call when the time range changes. */
async function streamPieces(api, playback, video, timeRange, showError) {
  const source = new (self.ManagedMediaSource ?? MediaSource)();
  video.disableRemotePlayback = true;
  video.src = URL.createObjectURL(source);
  await once(source, "sourceopen");
  URL.revokeObjectURL(video.src);
  source.duration = Math.ceil(playback.end_s / playback.piece_s) * playback.piece_s;
  const buffer = source.addSourceBuffer(MIME_TYPE);
  const update = (change) => (change(), once(buffer, "updateend"));
  const holds = (timeS) => Array.from({ length: buffer.buffered.length }).some((_, row) => buffer.buffered.start(row) <= timeS && timeS < buffer.buffered.end(row));

  function nextPiece() {
    // One piece past the end is fetched, since a video stalls just short of the end of its buffer.
    const untilS = Math.min(video.currentTime + AHEAD_S * Math.max(1, video.playbackRate), timeRange.endS + 0.5, playback.end_s - 0.001);
    for (let number = Math.floor(video.currentTime / playback.piece_s); number * playback.piece_s <= untilS; number++) {
      if (!holds((number + 0.05) * playback.piece_s) || !holds((number + 0.95) * playback.piece_s)) return number;
    }
  }

  let isLoading = false;
  async function load() {
    if (isLoading) return;
    isLoading = true;
    try {
      for (let number; source.readyState !== "closed" && (number = nextPiece()) !== undefined; ) {
        const piece = await (await request("GET", `${api}/playback/${number}`)).arrayBuffer();
        if (source.readyState === "closed") break;
        if (video.currentTime > BEHIND_S) await update(() => buffer.remove(0, video.currentTime - BEHIND_S));
        buffer.timestampOffset = number * playback.piece_s;
        await update(() => buffer.appendBuffer(piece));
        if ((number + 1) * playback.piece_s >= playback.end_s) source.endOfStream();
      }
    } catch (error) {
      if (source.readyState !== "closed") showError(error);
    } finally {
      isLoading = false;
    }
  }
  for (const type of ["timeupdate", "seeking", "ratechange", "play"]) video.addEventListener(type, load);
  return load;
}

/**
 * Shows a player in `container`, for the study whose API is at `api`.
 * `onClick(x, y, timeS)` gets clicks on the picture, in the scene's pixels, and `onEnd()` the end of the time range.
 * The result has the `video` element (currentTime, playbackRate, play, pause), an SVG `overlay` in the scene's pixels,
 * `setStretch(startS, endS, atS)`, `seek(timeS)`, `toggle()`, `clock(timeS)` and `close()`.
 */
export async function createPlayer(api, container, { startS = 0, endS = Infinity, atS = startS, onClick, onEnd } = {}) {
  const playback = await callApi("GET", `${api}/playback`);
  const { width, height } = playback;
  const timeRange = { startS: 0, endS: playback.end_s };
  const video = el("video", { playsinline: true });
  video.muted = true;
  const [status, clockText, overlay] = [el("p", { role: "status" }), el("output", { "aria-live": "off" }), svg("g")];
  const clock = (timeS) => formatClock(playback, timeS);
  const seek = (timeS) => (video.currentTime = Math.min(Math.max(timeS, timeRange.startS), timeRange.endS));
  const isAtEnd = () => video.currentTime >= timeRange.endS - 0.001;
  const toggle = () => (video.paused ? (isAtEnd() && seek(timeRange.startS), video.play().catch(() => {})) : video.pause());

  const gates = playback.gates.map(({ kind, name, points }) => {
    const [x, y] = [0, 1].map((axis) => (points[0][axis] + points.at(-1)[axis]) / 2);
    return svg("g", { class: `${kind}s` }, svg("polyline", { points: points.join(" ") }), svg("text", { x, y: y - width / 100, "font-size": width / 45 }, name));
  });
  function onclick(click) {
    if (!onClick) return toggle();
    const box = drawing.getBoundingClientRect();
    onClick((width * (click.clientX - box.left)) / box.width, (height * (click.clientY - box.top)) / box.height, video.currentTime);
  }
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, class: onClick && "clickable", "aria-label": "The video", onclick }, gates, overlay);
  const playButton = el("button", { type: "button", class: "small", onclick: toggle }, "Play");
  const step = (words, seconds) => el("button", { type: "button", class: "small", onclick: () => seek(video.currentTime + seconds) }, words);
  const speed = select(SPEEDS.map((rate) => [rate, `${rate}×`]), 1, { "aria-label": "Speed", onchange: () => (video.playbackRate = Number(speed.value)) });
  const slider = el("input", { type: "range", step: 0.04, "aria-label": "Time", oninput: () => seek(Number(slider.value)) });
  const goTo = el("input", { type: "datetime-local", step: 1, "aria-label": "Go to", onchange: () => goTo.value && seek(parseClock(playback, goTo.value)) });
  const picture = el("div", { class: "picture", style: `aspect-ratio:${width}/${height};max-width:calc(var(--picture-height) * ${width / height})` }, video, drawing, status);
  fill(container, el("div", { class: "player" }, picture, slider, el("div", { class: "actions" }, playButton, step("−2 s", -2), step("+2 s", 2), speed, clockText, goTo)));

  function show() {
    const timeS = video.currentTime;
    const next = playback.covered_s.find(([, untilS]) => timeS < untilS);
    const isInGap = next && timeS < next[0] - 0.1;
    if (!video.paused && isAtEnd()) (video.pause(), seek(timeRange.endS), onEnd?.());
    else if (!video.paused && isInGap) seek(next[0]);
    [slider.value, clockText.value, speed.value] = [timeS, clock(timeS), video.playbackRate];
    if (playButton.textContent !== (video.paused ? "Play" : "Pause")) fill(playButton, video.paused ? "Play" : "Pause");
    if (!status.dataset.failed) status.textContent = isInGap ? "There is no video of this time." : video.readyState < 2 ? "Loading…" : "";
    if (!video.paused) (cancelAnimationFrame(animation), (animation = requestAnimationFrame(show)));
  }
  let animation;
  for (const type of ["timeupdate", "seeking", "seeked", "play", "pause", "waiting", "canplay", "ratechange"]) video.addEventListener(type, show);
  video.addEventListener("seeking", () => delete status.dataset.failed);
  video.addEventListener("ended", () => onEnd?.());

  const load = await streamPieces(api, playback, video, timeRange, (error) => (status.dataset.failed = status.textContent = error.message));
  function setStretch(fromS, untilS, momentS = fromS) {
    Object.assign(timeRange, { startS: Math.max(fromS, 0), endS: Math.min(untilS, playback.end_s) });
    [slider.min, slider.max] = [timeRange.startS, timeRange.endS];
    goTo.hidden = !playback.clock.length || Number.isFinite(untilS);
    goTo.value = goTo.hidden ? "" : clock(momentS).replace(" ", "T");
    seek(momentS);
    show();
    load();
  }
  setStretch(startS, endS, atS);
  const close = () => (video.pause(), video.removeAttribute("src"), video.load());
  return { video, overlay, playback, setStretch, seek, toggle, clock, close };
}
