"""The built-in web server, waitress."""

import select
import threading
import time
from argparse import ArgumentParser
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.servers.basehttp import get_internal_wsgi_application
from django.db import connection
from django.utils.translation import gettext as _
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server
from waitress.task import ThreadedTaskDispatcher

from evalsite.core.errors import UserError
from evalsite.core.web_threads import web_threads
from evalsite.inbox.importers.types import MAX_BYTES
from evalsite.processes.heartbeat import WebHeartbeat

# A request that waits for an external agent or a slow tool is replaced meanwhile: see `web_threads`.
THREADS = 16
# A larger request is refused before it is read. The margin lets the page explain a file that is just over the limit.
LARGEST_REQUEST = MAX_BYTES + 10 * 1024 * 1024
DRAIN_SECONDS = 10
# Closing an idle connection can lose a request that is just being sent. Most clients drop theirs after 5 s.
IDLE_SECONDS = 6


class Threads(ThreadedTaskDispatcher):
    is_draining = False

    def add_task(self, task: Any) -> None:
        if self.is_draining:
            # The answer then tells a balancer not to use this connection again.
            task.requests[0].headers["CONNECTION"] = "close"
        super().add_task(task)

    def handler_thread(self, thread_no: int) -> None:
        try:
            super().handler_thread(thread_no)
        finally:
            # Threads come and go, and one that ends must not leave its connection open.
            connection.close()


@dataclass(frozen=True)
class WebServer:
    address: str
    # waitress's listeners and connections, by file descriptor.
    sockets: dict[int, Any]
    threads: Threads
    heartbeat: WebHeartbeat

    def stop(self) -> None:
        """Refuses new connections, so that a balancer tries another host, and answers the requests under way."""
        self.heartbeat.close()
        self.threads.is_draining = True
        listeners = [it for it in self.sockets.copy().values() if isinstance(it, BaseWSGIServer)]
        # Only the server's own thread may touch its sockets.
        in_server_thread = listeners[0].trigger.pull_trigger  # type: ignore[attr-defined]
        in_server_thread(lambda: _close_listeners(listeners))
        idle_seconds = IDLE_SECONDS if self.heartbeat.has_other_hosts() else 0
        give_up_at = time.monotonic() + DRAIN_SECONDS
        while self._is_connected() and time.monotonic() < give_up_at:
            in_server_thread(lambda: self._close_idle(idle_seconds))
            time.sleep(0.05)
        self.heartbeat.stop(is_drained=not self._is_connected())

    def _is_connected(self) -> bool:
        return any(isinstance(it, HTTPChannel | BaseWSGIServer) for it in self.sockets.copy().values())

    def _close_idle(self, seconds: float) -> None:
        connections: list[Any] = [it for it in self.sockets.values() if isinstance(it, HTTPChannel)]
        for it in connections:
            is_busy = it.request or it.requests or it.total_outbufs_len or _has_input(it)
            if not is_busy and time.time() - it.last_activity >= seconds:
                it.handle_close()


def _close_listeners(listeners: list[Any]) -> None:
    for listener in listeners:
        # Closing would reset the connections that wait to be accepted, with their requests already sent.
        while _has_input(listener):
            listener.handle_accept()
        wasyncore.dispatcher.close(listener)


def _has_input(item: Any) -> bool:
    return bool(select.select([item.socket], [], [], 0)[0])


def add_port_option(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: %(default)s)")


def start_web_server(host: str, port: int) -> WebServer:
    """Serves in the background until the process ends."""
    if not 0 <= port <= 65535:
        raise UserError(_("A port is a number from 0 to 65535."))
    name = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
    # If the proxy sends no X-Forwarded-Proto, assume the scheme of the site's public address.
    proxy: dict[str, Any] = {"url_scheme": "https" if settings.USES_HTTPS else "http"}
    if settings.TRUSTED_PROXY:
        proxy |= {"trusted_proxy": settings.TRUSTED_PROXY, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}
    threads = Threads()
    sockets: dict[int, Any] = {}
    try:
        server: Any = create_server(
            get_internal_wsgi_application(),
            map=sockets,
            host=host,
            port=port,
            _dispatcher=threads,
            connection_limit=500,
            max_request_body_size=LARGEST_REQUEST,
            ident="Evalsite",
            **proxy,
        )
    except (OSError, ValueError) as error:
        reason = _("Cannot listen on %(host)s:%(port)s (%(cause)s). Try another --port.")
        raise UserError(reason % {"host": name, "port": port, "cause": error}) from None
    threads.set_thread_count(THREADS)
    web_threads.set_extra = lambda extra: threads.set_thread_count(THREADS + extra)
    threading.Thread(target=server.run, daemon=True).start()
    # A name such as localhost may have several addresses, and waitress then reports a list.
    bound = server.effective_listen[0][1] if hasattr(server, "effective_listen") else server.effective_port
    address = f"http://{name}:{bound}/"
    heartbeat = WebHeartbeat(address)
    heartbeat.start()
    return WebServer(address, sockets, threads, heartbeat)
