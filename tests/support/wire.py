"""A link on loopback that a test can cut."""

import socket
import threading
from contextlib import suppress


class Wire:
    """Passes connections to its `port` on to `target`.

    While `answers` is off, what is sent arrives and the answers are lost. They are also lost from the moment that
    `loses_answer_to` is sent.
    """

    def __init__(self, target):
        self._target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.port, self.is_up, self.answers, self.loses_answer_to = self._listener.getsockname()[1], True, True, None
        self.connections, self.sent, self.lost = set(), b"", b""

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut(self):
        self.is_up = False
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_up, self.answers, self.loses_answer_to = True, True, None

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, near):
        with near, socket.socket() as far:
            self.connections |= {near, far}
            if self.is_up and not far.connect_ex(("127.0.0.1", self._target)):
                back = threading.Thread(target=self._pass, args=(far, near, False), daemon=True)
                back.start()
                self._pass(near, far, True)
                back.join()
            self.connections -= {near, far}

    def _pass(self, source, sink, outward):
        with suppress(OSError):
            while piece := source.recv(65536):
                if outward:
                    self.sent += piece
                    self.answers &= not (self.loses_answer_to and self.loses_answer_to in piece)
                if outward or self.answers:
                    sink.sendall(piece)
                else:
                    self.lost += piece
        if outward or self.answers:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_WR)
