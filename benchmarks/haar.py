"""Haar's faces and eyes, and the skin prefilter on dark and light skin.

python -m benchmarks.haar [--sheet PICTURE]

The true boxes and eyes are YuNet's and O-Net's, and the skin tones are measured, so all labels are model-labelled.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import print_rows
from tallycam.boxes import containment, iou
from tallycam.evaluation.compare.conditions import simulate_light
from tallycam.faces.detectors.haar import Haar
from tallycam.faces.detectors.skin import skin_regions
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.faces.photo_faces import FacesInPhoto, read_photo_faces
from tallycam.media.frame import Frame
from tallycam.output import pictures
from tests.support.datasets import data_folder

GROUP = 80
EYE_REACH = 0.25  # of the distance between the eyes: the usual bar for eye detection
BACKDROP = (120, 100, 70)


def skin_lightness(photo: FacesInPhoto) -> float:
    """The lightness of the cheeks against the photo's highlights, so that an underexposed photo is not dark skin."""
    cheeks = cv2.cvtColor(photo.views[0].crop[86:100, 54:106].copy(), cv2.COLOR_BGR2LAB)[..., 0]
    return np.median(cheeks) / np.percentile(Frame(photo.pixels).grey, 99.5)


def on_backdrop(photo: FacesInPhoto, light: str) -> np.ndarray:
    """In a portrait the prefilter would pass the whole picture, so each is set in a larger one."""
    pixels = photo.pixels if light == "normal" else simulate_light(photo.pixels, light)
    return cv2.copyMakeBorder(pixels, 0, 230, 0, 390, cv2.BORDER_CONSTANT, value=BACKDROP)


def finds_face(detector, pixels: np.ndarray, photo: FacesInPhoto) -> bool:
    faces = detector.detect(Frame(pixels))
    return iou(photo.views[0].xyxy[None], faces.xyxy[faces.score >= detector.config.start_score]).max(initial=0) >= 0.5


def skin_row(photos: list[FacesInPhoto], light: str, detectors: list) -> list[str]:
    scenes = [on_backdrop(photo, light) for photo in photos]
    regions = (np.array(skin_regions(pixels), float).reshape(-1, 4) for pixels in scenes)
    faces_kept = sum(
        containment(photo.views[0].xyxy[None], boxes).max(initial=0) > 0.9
        for photo, boxes in zip(photos, regions, strict=True)
    )
    counts = [sum(finds_face(detector, *pair) for pair in zip(scenes, photos, strict=True)) for detector in detectors]
    return [str(count) for count in (faces_kept, *counts)]


def haar_row(photos: list[FacesInPhoto]) -> list[str]:
    haar, started = Haar(), time.perf_counter()
    faces = np.mean([finds_face(haar, photo.pixels, photo) for photo in photos])
    face_ms, started, eyes = 1000 * (time.perf_counter() - started) / len(photos), time.perf_counter(), []
    for photo in photos:
        true_eyes = photo.views[0].points[:2]
        error_px = np.linalg.norm(haar.eyes(photo.pixels, photo.views[0].xyxy[None])[0] - true_eyes, axis=1)
        eyes += list(error_px < EYE_REACH * np.linalg.norm(true_eyes[0] - true_eyes[1]))
    eye_ms = 1000 * (time.perf_counter() - started) / len(photos)
    return [str(len(photos)), f"{faces:.1%}", f"{face_ms:.0f}", f"{np.mean(eyes):.1%}", f"{eye_ms:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheet", type=Path, help="write the faces of both groups, to check them by eye")
    sheet, yunet = parser.parse_args().sheet, FACE_DETECTORS.make("yunet", "CPU")
    lfw = [read_photo_faces(min(folder.iterdir()), yunet) for folder in sorted(data_folder().glob("lfw/images/*"))]
    yale = [read_photo_faces(path, yunet) for path in sorted(data_folder().glob("yale/subject*"))]
    sets = {
        "Indoors, even light (Yale)": [
            photo for photo in yale if photo.path.suffix in (".normal", ".happy", ".glasses", ".sad")
        ],
        "Indoors, side light (Yale)": [photo for photo in yale if photo.path.suffix in (".leftlight", ".rightlight")],
        "Press photos, any light (LFW)": lfw[::12],
    }
    header = ["Photos", "Number", "Faces found", "ms a photo", "Eyes found", "ms a face"]
    print_rows(header, *([name, *haar_row(photos)] for name, photos in sets.items()))
    lfw.sort(key=skin_lightness)
    groups, names = {"Darkest": lfw[:GROUP], "Lightest": lfw[-GROUP:]}, ("yunet", "skin+yunet", "haar", "skin+haar")
    detectors = [FACE_DETECTORS.make(name, "CPU") for name in names]
    print_rows(
        [f"Of {GROUP} people", "Light", "Faces kept", *names],
        *(
            [name, light, *skin_row(group_photos, light, detectors)]
            for light in ("normal", "dim")
            for name, group_photos in groups.items()
        ),
    )
    if sheet:
        crops = np.array([photo.views[0].crop[::2, ::2] for group_photos in groups.values() for photo in group_photos])
        pictures.save_picture(np.vstack([np.hstack(list(row)) for row in np.split(crops, 8)]), sheet)


if __name__ == "__main__":
    main()
