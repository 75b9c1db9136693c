"""A round-robin load balancer on loopback."""

import itertools
import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler

from tests.support.loopback import LoopbackServer


class Balancer(LoopbackServer):
    """Gives each connection to the next of `ports`. With `tries_next`, it passes over one that refuses."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ports, self.tries_next, self.used = [], True, set()
        self._turns = itertools.count()

    def connect(self):
        first = next(self._turns) % len(self.ports)
        in_turn = self.ports[first:] + self.ports[:first]
        for port in in_turn if self.tries_next else in_turn[:1]:
            with suppress(ConnectionRefusedError):
                host = socket.create_connection(("127.0.0.1", port))
                self.used.add(port)
                return host
        raise ConnectionRefusedError


class _Handler(BaseRequestHandler):
    def handle(self):
        with suppress(ConnectionError), self.server.connect() as host:
            other_end = {host: self.request, self.request: host}
            while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(65536):
                other_end[ready].sendall(data)
