"""The one way out for HTTP to addresses that users type. It keeps them off the private network."""

import ipaddress
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from gateway.addresses import is_listed, is_public
from gateway.errors import CallFailed, SetupFault
from records.phrases import phrase as _

MAX_ANSWER_MEGABYTES = 5


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes


async def post_json(url: str, body: Any, headers: Mapping[str, str], private_hosts: Collection[str]) -> Answer:
    """Sends once: no retry, no redirect, no proxy, no cookie. The caller sets the time limit."""
    address = URL(url)
    host, port = address.host or "", address.port or 0

    # The check sits on the socket because only there is the address final, whatever the URL or DNS said.
    def guarded_socket(candidate: Any) -> socket.socket:
        family, kind, protocol, _name, (dialled, *_rest) = candidate
        allowed = is_listed(host, port, private_hosts) or is_listed(dialled, port, private_hosts)
        if not allowed and not is_public(ipaddress.ip_address(dialled)):
            raise SetupFault(
                _(
                    "%(host)s is a private or loopback address. To allow it, add it to EVALSITE_PRIVATE_HOSTS.",
                    host=host,
                )
            )
        return socket.socket(family, kind, protocol)

    connector = aiohttp.TCPConnector(socket_factory=guarded_socket, happy_eyeballs_delay=None)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(sock_connect=10)) as session,
            session.post(address, json=body, headers=headers, allow_redirects=False) as response,
        ):
            received = bytearray()
            async for chunk in response.content.iter_any():
                received += chunk
                if len(received) > MAX_ANSWER_MEGABYTES * 1024 * 1024:
                    raise CallFailed(_("The answer is larger than %(limit)s MB.", limit=MAX_ANSWER_MEGABYTES))
            return Answer(response.status, bytes(received))
    except aiohttp.ClientSSLError:
        raise SetupFault(_("The certificate of %(host)s could not be verified.", host=host)) from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL):
        raise CallFailed(_("%(host)s could not be reached. Check the address, and that it is up.", host=host)) from None
    except aiohttp.ClientError:
        raise CallFailed(_("The connection to %(host)s broke before the answer was whole.", host=host)) from None
