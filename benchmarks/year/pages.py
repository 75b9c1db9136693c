"""Requests every page, and times the slowest again. Requests go through Django's test client, with all middleware."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.db import close_old_connections, connection, transaction
from django.test import Client

from benchmarks.year.addresses import Addresses
from evalsite.api.actions import make_token
from evalsite.api.models import Token
from evalsite.workspaces.models import User

TARGET = 200
# These are no pages, and `benchmarks.exports` times the large ones.
DOWNLOADS = ("_csv", "_xlsx")
FIRST_LOOK, SLOWEST, REQUESTS = 2, 12, 20


@dataclass
class Page:
    name: str
    address: str
    client: Client
    queries: int = 0
    milliseconds: list[float] = field(default_factory=list)
    cpu_milliseconds: list[float] = field(default_factory=list)

    def request(self) -> int:
        """Times one request, and returns its status."""
        # As the server does between requests.
        close_old_connections()
        self.queries, began, cpu_began = 0, time.perf_counter(), _cpu_seconds()
        with connection.execute_wrapper(self._count):
            response = self.client.get(self.address, follow=True)
            response.getvalue()
        self.milliseconds.append(1000 * (time.perf_counter() - began))
        self.cpu_milliseconds.append(1000 * (_cpu_seconds() - cpu_began))
        return response.status_code

    def _count(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        self.queries += 1
        return execute(*arguments)

    @property
    def cpu(self) -> float:
        return statistics.median(self.cpu_milliseconds[1:])

    @property
    def slow_end(self) -> float:
        """The 95th percentile, without the first request, which loads templates and modules."""
        return statistics.quantiles(self.milliseconds[1:], n=20, method="inclusive")[-1]

    def __str__(self) -> str:
        return f"{self.slow_end:.0f} ms ({self.cpu:.0f} ms of CPU, {self.queries} queries)"


def _cpu_seconds() -> float:
    """This process's, and that of the PostgreSQL process that serves it."""
    if connection.vendor != "postgresql":
        return time.process_time()
    connection.ensure_connection()
    nanoseconds = Path(f"/proc/{connection.connection.info.backend_pid}/schedstat").read_text().split()[0]
    return time.process_time() + int(nanoseconds) / 1e9


def signed_in_clients() -> list[Client]:
    """The workspace's admin, whose access is checked in SQL, and a superuser for the pages that refuse them."""
    lead = User.objects.earliest("pk")
    lead.is_superuser, lead.is_staff = False, True
    lead.save()
    clients = []
    for user in (lead, User.objects.get_or_create(username="root", is_superuser=True, is_staff=True)[0]):
        Token.objects.filter(user=user).delete()
        with transaction.atomic():
            headers = {"Authorization": f"Bearer {make_token(user, 'Benchmark')}"}
        clients.append(Client(SERVER_NAME="localhost", headers=headers, raise_request_exception=False))
        clients[-1].force_login(user)
    return clients


def measure(names: list[str], *, is_quick: bool) -> dict[tuple[str, str], str]:
    """The table's cells, by measure and target. `names` limits it to the URLs whose names start with one of them."""
    pages = sorted(_visit(names), key=lambda page: -page.cpu)
    for page in [] if is_quick else pages[:SLOWEST]:
        for _request in range(REQUESTS - FIRST_LOOK):
            page.request()
    within = sum(page.slow_end <= TARGET for page in pages)
    return {
        ("Pages within the target", "All"): f"{within} of {len(pages)}",
        ("The median page", f"{TARGET} ms"): str(pages[len(pages) // 2]),
        **{(f"`{it.address}`", f"{TARGET} ms"): str(it) for it in pages[:SLOWEST]},
    }


def _visit(names: list[str]) -> list[Page]:
    clients, pages, unseen = signed_in_clients(), dict[str, Page](), []
    for name, address in Addresses():
        if address in pages or name.endswith(DOWNLOADS) or not name.startswith(tuple(names) or ""):
            continue
        for client in clients:
            if (status := (page := Page(name, address, client)).request()) != 403:
                break
        if status == 200:
            for _request in range(FIRST_LOOK):
                page.request()
            pages[address] = page
            print(connection.vendor, name, address, page, file=sys.stderr)
        elif status >= 500 and name != "healthz_workers":
            raise RuntimeError(f"{address} answered {status}.")
        elif status not in (403, 405):
            unseen.append(f"{name} ({status})")
    print("Not measured:", ", ".join(unseen), file=sys.stderr)
    return list(pages.values())
