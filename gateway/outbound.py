"""The one way out for HTTP to addresses that users type. It keeps them off the private network."""

import ipaddress
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from gateway.addresses import is_listed, is_public, not_listed
from gateway.errors import CallFailed, SetupFault
from records.phrases import phrase as _

MAX_ANSWER_MEGABYTES = 5


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    # By their names in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)


def guarded_session(url: str, private_hosts: Collection[str]) -> aiohttp.ClientSession:
    """For requests to this address alone. It uses no proxy, and keeps no cookie."""
    address = URL(url)
    host, port = address.host or "", address.port or 0

    # The check sits on the socket because only there is the address final, whatever the URL or DNS said.
    def guarded_socket(candidate: Any) -> socket.socket:
        family, kind, protocol, _name, (dialled, *_rest) = candidate
        allowed = is_listed(host, port, private_hosts) or is_listed(dialled, port, private_hosts)
        if not allowed and not is_public(ipaddress.ip_address(dialled)):
            raise SetupFault(not_listed(host))
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(socket_factory=guarded_socket, happy_eyeballs_delay=None, limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
    )


async def post_json(url: str, body: Any, headers: Mapping[str, str], private_hosts: Collection[str]) -> Answer:
    return await send("POST", URL(url), body, headers, private_hosts, MAX_ANSWER_MEGABYTES)


async def send(
    method: str, url: URL, body: Any, headers: Mapping[str, str], private_hosts: Collection[str], megabytes: int
) -> Answer:
    """Sends once, and follows no redirect. The caller sets the time limit. A body that is not bytes goes as JSON."""
    host = url.host or ""
    content: dict[str, Any] = {"data" if isinstance(body, bytes) else "json": body}
    try:
        async with (
            guarded_session(str(url), private_hosts) as session,
            session.request(
                method, url, headers=headers, allow_redirects=False, middlewares=[_once()], **content
            ) as response,
        ):
            received = bytearray()
            async for chunk in response.content.iter_any():
                received += chunk
                if len(received) > megabytes * 1024 * 1024:
                    raise CallFailed(_("The answer is larger than %(limit)s MB.", limit=megabytes))
            return Answer(response.status, bytes(received), {k.lower(): v for k, v in response.headers.items()})
    except aiohttp.ClientSSLError:
        raise SetupFault(_("The certificate of %(host)s could not be verified.", host=host)) from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL):
        raise CallFailed(_("%(host)s could not be reached. Check the address, and that it is up.", host=host)) from None
    except aiohttp.ClientError:
        raise CallFailed(_("The connection to %(host)s broke before the answer was whole.", host=host)) from None


def _once() -> aiohttp.ClientMiddlewareType:
    """aiohttp sends a GET, PUT or DELETE again if the connection drops, though the first may have been carried out."""
    is_sent = False

    async def refuse_a_second(
        request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        nonlocal is_sent
        if is_sent:
            raise aiohttp.ClientConnectionError
        is_sent = True
        return await handler(request)

    return refuse_a_second
