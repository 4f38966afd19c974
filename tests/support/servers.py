"""Real servers on free loopback ports, and a camera that plays a file to one of them."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av

_INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tallycam-servers" / "bin"


def program(name: str) -> str | None:
    """Where `.ci/install-servers` or the system has put it."""
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], str(_INSTALLED), "/usr/sbin"]))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command: list[object], port: int, folder: Path) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(500):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            if server.poll() is not None:
                raise RuntimeError(f"{command[0]} did not start")
            yield
        finally:
            server.kill()


@contextmanager
def mediamtx(folder: Path, login: tuple[str, str] | None = None, transport: str = "tcp") -> Iterator[str]:
    """Yields its RTSP address. With a `login`, reading needs that. It refuses any other `transport`."""
    port, (user, password) = free_port(), login or ("any", "")
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": user, "pass": password, "permissions": [{"action": "read"}]},
    ]
    settings = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": [transport], "authInternalUsers": users}
    settings |= {"rtpAddress": f"127.0.0.1:{port & ~1}", "rtcpAddress": f"127.0.0.1:{port | 1}"}
    settings |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"paths": {"all_others": None}}
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with _running([program("mediamtx"), "mediamtx.yml"], port, folder):
        yield f"rtsp://127.0.0.1:{port}"


@contextmanager
def mosquitto(folder: Path, port: int) -> Iterator[None]:
    (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    with _running([program("mosquitto"), "-c", "mosquitto.conf"], port, folder):
        yield


@contextmanager
def publishing(video: Path, address: str, start_s: float = 0.0, transport: str = "tcp") -> Iterator[None]:
    """Send an H.264 file's frames as they are, in real time and in a loop, from the key frame after `start_s`."""
    stop = threading.Event()
    with av.open(video) as source, av.open(address, "w", "rtsp", options={"rtsp_transport": transport}) as sink:
        stream = sink.add_stream_from_template(source.streams.video[0])
        stored = [(bytes(p), p.dts, p.pts, p.is_keyframe) for p in source.demux(video=0) if p.size]
        tick = source.streams.video[0].time_base
        length = stored[-1][1] + stored[1][1] - 2 * stored[0][1]
        looped = (
            (data, dts + n * length, pts + n * length, key) for n in itertools.count() for data, dts, pts, key in stored
        )
        sink.start_encoding()

        def send() -> None:
            zero_s = None
            for data, dts, pts, key in itertools.dropwhile(lambda p: not p[3] or p[2] * tick < start_s, looped):
                zero_s = zero_s or time.monotonic() - float(dts * tick)
                if stop.wait(zero_s + float(dts * tick) - time.monotonic()):
                    return
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, tick, key
                packet.pts, packet.dts = pts + length, dts + length
                sink.mux(packet)

        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield
        finally:
            stop.set()
            sender.join()
