// The browser's camera.

export async function startCamera(video, constraints = {}) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the camera only over https or on localhost. Ask an admin to switch TLS on.");
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: { ideal: 1280 }, ...constraints } });
  } catch (error) {
    throw new Error(error.name === "NotAllowedError" ? "Allow this page to use the camera, and try again." : "No camera could be opened.");
  }
  video.muted = true;
  await video.play();
}

export const stopCamera = (video) => video.srcObject?.getTracks().forEach((track) => track.stop());

const canvas = document.createElement("canvas");

/** The current frame as a JPEG, with no side longer than `longestPx`. */
export function captureFrame(video, longestPx = Infinity, quality = 0.92) {
  const scale = Math.min(1, longestPx / Math.max(video.videoWidth, video.videoHeight));
  [canvas.width, canvas.height] = [Math.round(video.videoWidth * scale), Math.round(video.videoHeight * scale)];
  canvas.getContext("2d", { willReadFrequently: true }).drawImage(video, 0, 0, canvas.width, canvas.height);
  // `toBlob` waits for an idle moment, which can be longer than a blink.
  const text = atob(canvas.toDataURL("image/jpeg", quality).split(",")[1]);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes], { type: "image/jpeg" });
}
