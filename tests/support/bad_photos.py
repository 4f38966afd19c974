"""Ways in which a class photo goes wrong. Each takes the pixels, the faces' five points and a strength."""

import cv2
import numpy as np


def shaken(pixels: np.ndarray, points: np.ndarray, length_px: float) -> np.ndarray:
    """A straight smear, at an angle that differs from photo to photo."""
    side = int(length_px) | 1
    line = np.zeros((side, side), np.float32)
    line[side // 2] = 1
    turn = cv2.getRotationMatrix2D((side // 2, side // 2), float(points.sum() % 180), 1)
    kernel = cv2.warpAffine(line, turn, (side, side))
    return cv2.filter2D(pixels, -1, kernel / kernel.sum())


def blurred(pixels: np.ndarray, points: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma_px)


def back_blurred(pixels: np.ndarray, points: np.ndarray, sigma_px: float) -> np.ndarray:
    """Focused on the front rows."""
    middle = len(pixels) // 2
    return np.vstack([blurred(pixels[:middle], points, sigma_px), pixels[middle:]])


def dim(pixels: np.ndarray, points: np.ndarray, gain: float) -> np.ndarray:
    return _with_noise(pixels * np.float32(gain))


def dim_with_screen(pixels: np.ndarray, points: np.ndarray, gain: float) -> np.ndarray:
    """A dark room, with a projector's screen above the heads."""
    pixels = dim(pixels, points, gain)
    pixels[: len(pixels) // 15] = 235
    return pixels


def hazy(pixels: np.ndarray, points: np.ndarray, contrast: float) -> np.ndarray:
    return _with_noise(pixels * np.float32(contrast) + 230 * (1 - contrast))


def backlit(pixels: np.ndarray, points: np.ndarray, gain: float) -> np.ndarray:
    """Dark heads before a white window, whose glare veils them."""
    heads = np.zeros(pixels.shape[:2], np.float32)
    for five in points:
        reach = round(2.6 * np.linalg.norm(five - five.mean(axis=0), axis=1).max())
        cv2.circle(heads, five.mean(axis=0).round().astype(int).tolist(), reach, 1, -1)
    heads = cv2.blur(heads, (5, 5))[..., None]
    return _with_noise(heads * (pixels * np.float32(gain) + 25) + (1 - heads) * 250)


def masked(pixels: np.ndarray, points: np.ndarray, share: float) -> np.ndarray:
    """So many of the faces get a surgical mask."""
    pixels = pixels.copy()
    for five in np.random.default_rng(0).permutation(points)[: round(share * len(points))]:
        eyes, across = five[:2].mean(axis=0), five[1] - five[0]
        down = five[3:].mean(axis=0) - eyes
        outline = [(-1, 0.4), (0, 0.25), (1, 0.4), (0.85, 1.25), (0, 1.7), (-0.85, 1.25)]
        corners = np.array([eyes + x * across + y * down for x, y in outline]).round().astype(np.int32)
        cv2.fillPoly(pixels, [corners], (230, 205, 165), cv2.LINE_AA)
    return pixels


def sunglasses(pixels: np.ndarray, points: np.ndarray, share: float) -> np.ndarray:
    pixels = pixels.copy()
    for five in np.random.default_rng(0).permutation(points)[: round(share * len(points))]:
        for eye in five[:2].round().astype(int).tolist():
            cv2.circle(pixels, eye, round(0.45 * np.linalg.norm(five[1] - five[0])), (25, 25, 25), -1, cv2.LINE_AA)
    return pixels


def compressed(pixels: np.ndarray, points: np.ndarray, quality: float) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1], cv2.IMREAD_COLOR)


def tiny(pixels: np.ndarray, points: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def left_part(pixels: np.ndarray, points: np.ndarray, share: float) -> np.ndarray:
    return pixels[:, : round(share * pixels.shape[1])]


def right_part(pixels: np.ndarray, points: np.ndarray, share: float) -> np.ndarray:
    return pixels[:, -round(share * pixels.shape[1]) :]


def front_part(pixels: np.ndarray, points: np.ndarray, share: float) -> np.ndarray:
    return pixels[-round(share * len(pixels)) :]


def _with_noise(light: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal(light.shape, np.float32)
    return (light + 4 * noise).clip(0, 255).astype(np.uint8)


KINDS = {
    "shaken": [(shaken, 7), (shaken, 13), (shaken, 25)],
    "blurred": [(blurred, 1.5), (blurred, 2.5), (blurred, 4), (back_blurred, 3)],
    "dim": [(dim, 0.3), (dim, 0.15), (dim, 0.08)],
    "backlit": [(backlit, 0.3), (backlit, 0.15)],
    "masked": [(masked, 0.2), (masked, 1)],
    "tiny": [(tiny, 0.6), (tiny, 0.4), (tiny, 0.25)],
    "partial": [(left_part, 0.5), (right_part, 0.67), (left_part, 0.85), (front_part, 0.75)],
}
UNSEEN_KINDS = {  # No limit was set on these.
    "dim beside a screen": [(dim_with_screen, 0.3), (dim_with_screen, 0.15)],
    "hazy": [(hazy, 0.4), (hazy, 0.2)],
    "compressed": [(compressed, 8), (compressed, 15)],
    "sunglasses": [(sunglasses, 0.2), (sunglasses, 1)],
}
