"""A stand-in for the makers' servers, and a terminal to run commands at."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@contextmanager
def serving(files, headers=None):
    """Yield a loopback address that serves `files` by their names, and the list of requests that it got.

    In place of a file's bytes, a list gives its answers in turn: a status, or bytes that are cut short at a `|`.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            body = files.get(self.path.rpartition("/")[2])
            body = body.pop(0) if isinstance(body, list) else body
            status, body = (200, body) if isinstance(body, bytes) else (body or 404, b"")
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            return body.partition(b"|")[0]

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", requests
        finally:
            server.shutdown()


def at_terminal(*arguments, typed=""):
    """Run Python at a pseudo-terminal. Returns its exit status and everything that it showed."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **streams) as child:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the other end has closed.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return child.returncode, shown.decode()
