"""A process's first replies must not seem slower than its later ones."""

import asyncio
import sys

import aiohttp

from evalsite.flows.runtime import open_runtime
from tests.support.factories import SHOP


def test_the_http_library_is_loaded_before_any_reply_is_timed(monkeypatch):
    async def is_loaded_on_opening():
        async with open_runtime(SHOP, {}, {}, 5):
            return aiohttp.__name__ in sys.modules

    monkeypatch.delitem(sys.modules, aiohttp.__name__)
    assert asyncio.run(is_loaded_on_opening())
