"""The address at which an external agent reaches this site, and whether the site is running."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from yarl import URL

from evalsite.core.errors import StorableError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.config import FlowConfig
from evalsite.flows.open_cases.models import WebProcess

PROBE_SECONDS = 5
NOT_RUNNING = stored(
    "site.not_running",
    "This flow's agent calls Evalsite during a case, but the site is not running. "
    "Start “evalsite serve” on the same database, or set EVALSITE_URL to where it runs.",
)


def silent_after() -> timedelta:
    """How long a web process may send no heartbeat before it counts as dead."""
    return timedelta(seconds=max(1.5 * settings.LEASE_SECONDS, 4))


def running_processes() -> QuerySet[WebProcess]:
    return WebProcess.objects.filter(closed_at=None, seen_at__gte=Now() - silent_after())


def site_url() -> str:
    """EVALSITE_URL, or else where this machine reaches a running web server. Empty if there is neither."""
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    process = running_processes().order_by("-seen_at").first()
    return process.local_address if process else ""


def address_problem(config: FlowConfig) -> StoredMessage | None:
    """Why the agent cannot be given an address that it reaches. `config` has only the endpoint that is called."""
    if settings.PUBLIC_URL or not (config.external and config.is_given_site_url):
        return None
    if not (address := site_url()):
        return NOT_RUNNING
    if _is_this_machine(address) and not _is_this_machine(config.external.url):
        return stored(
            "site.no_address",
            "This flow's agent calls Evalsite during a case, and cannot reach it at %(address)s. "
            "Set EVALSITE_URL to the address at which the agent reaches this site.",
            address=address,
        )
    return None


def site_problem(config: FlowConfig) -> StoredMessage | None:
    """Why a run of this flow cannot start now, if it needs the site."""
    if not config.needs_site:
        return None
    if not (running_processes().exists() or (settings.PUBLIC_URL and asyncio.run(site_answers()))):
        return NOT_RUNNING
    return address_problem(config)


async def site_answers() -> bool:
    """Asks the site at EVALSITE_URL. Another WSGI server than the built-in one has no heartbeat."""
    # aiohttp is slow to import, and every page imports this module.
    from evalsite.core.http.outbound import send

    url = URL(settings.PUBLIC_URL) / "healthz"
    with suppress(StorableError, TimeoutError):
        async with asyncio.timeout(PROBE_SECONDS):
            # The administrator chose this address, so it may be a private one.
            return (await send("GET", url, None, {}, [url.host or ""], 1)).status == 200
    return False


def _is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
