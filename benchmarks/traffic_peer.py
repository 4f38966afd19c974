"""The peer for counting: Ultralytics' YOLO26n on OpenVINO, with ByteTrack. It runs in an environment of its own.

PEER_PYTHON traffic_peer.py WEIGHTS.pt SCRATCH_FOLDER STRIDE VIDEO...

For each video it prints a line of JSON: the seconds that the loop took, and rows of time, id and box.
"""

import json
import os
import shutil
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

weights, scratch, stride, *videos = sys.argv[1:]
os.environ |= {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
    "YOLO_VERBOSE": "0",
    "YOLO_CONFIG_DIR": scratch,
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}

with redirect_stdout(sys.stderr):
    import cv2
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    exported = Path(scratch, f"{Path(weights).stem}_openvino_model")
    if not exported.exists():
        YOLO(shutil.copy(weights, scratch)).export(format="openvino")


def results(model, video):
    options = {"tracker": "bytetrack.yaml", "classes": [2, 3, 5, 7], "verbose": False}
    return model.track(video, stream=True, vid_stride=int(stride), **options)


for video in videos:
    model, rate, rows = YOLO(exported, task="detect"), cv2.VideoCapture(video).get(cv2.CAP_PROP_FPS), []
    for index, result in enumerate(results(model, video)):
        if index == 0:  # Loading and warming up are not charged to the peer.
            started = time.perf_counter()
        boxes, time_s = result.boxes, ((index + 1) * int(stride) - 1) / rate
        if boxes.id is not None:
            rows += [[time_s, id, *box] for id, box in zip(boxes.id.tolist(), boxes.xyxy.tolist(), strict=True)]
    print(json.dumps({"seconds": time.perf_counter() - started, "rows": rows}), flush=True)
