"""Measures of runs. Each yields rows of the table: what was measured, its target, and the result."""

import asyncio
import os
import re
import signal
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import aiohttp
from django.db import connection

from benchmarks.processes import family_of, running
from benchmarks.runner.rig import Rig, signed_in, wait_until
from benchmarks.runner.workload import CALLS_PER_CASE, IN_FLIGHT
from evalsite.assistant.actions import start_thread
from evalsite.assistant.contents import OperatorQuestion
from evalsite.assistant.models import Thread
from evalsite.core.stored_messages import verbatim
from evalsite.flows.models import Flow
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.models import User
from evaluations.actions.end_run import cancel_run
from evaluations.models import Run

Rows = Iterator[tuple[str, str, str]]
CASES, BROWSERS, ALLOWED_RATE = 200, 50, 40


def workload(rig: Rig) -> Rows:
    multiples, times = [], []
    for _round in range(5):
        rig.tally(per_second=0)
        asyncio.run(_bare_loop(rig.model_url))
        bare, played = rig.tally(), rig.play(CASES)
        times.append(played.last - played.first)
        multiples.append(times[-1] / (bare.last - bare.first))
    result = f"{statistics.median(multiples):.2f} ({statistics.median(times):.1f} s)"
    yield "The workload, against the bare loop", "1.35 times", result
    yield "Model calls per case", "9", f"{played.calls / CASES:g}"
    yield "Peak memory of the process that plays it", "200 MB", f"{rig.megabytes:.0f} MB"


def ten_times(rig: Rig) -> Rows:
    seconds = statistics.median(it.last - it.first for it in (rig.play(CASES) for _round in range(3)))
    large = rig.play(10 * CASES)
    yield "Peak memory at ten times the cases", "300 MB", f"{rig.megabytes:.0f} MB"
    yield "Time for ten times the cases", "11 times", f"{(large.last - large.first) / seconds:.1f} times"
    yield from _under_polling(rig, large.last - large.first)


async def _bare_loop(url: str) -> None:
    seats = asyncio.Semaphore(IN_FLIGHT)
    body = {"model": "agent", "messages": [{"role": "user", "content": "Hello"}]}

    async def conversation(session: aiohttp.ClientSession) -> None:
        async with seats:
            for _call in range(CALLS_PER_CASE):
                async with session.post(f"{url}/chat/completions", json=body) as answer:
                    await answer.json()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(conversation(session) for _case in range(CASES)))


def _under_polling(rig: Rig, unwatched: float) -> Rows:
    cookies = [signed_in(number).cookies["sessionid"].value for number in range(BROWSERS)]
    rig.tally(per_second=0)
    run, stop = rig.start(10 * CASES), Event()

    async def watch() -> list[list[float]]:
        return await asyncio.gather(*(_watch(rig, run, *browser, stop) for browser in enumerate(cookies)))

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(asyncio.run, watch())
        try:
            rig.finish(run)
        finally:
            stop.set()
    played, gaps = rig.tally(), [gap for of_browser in watching.result() for gap in of_browser]
    yield "50 browsers on that run's page slow it by", "20%", f"{(played.last - played.first) / unwatched - 1:.0%}"
    yield "Each of them sees new results every", "", f"{statistics.median(gaps):.1f} s"


async def _watch(rig: Rig, run: Run, number: int, cookie: str, stop: Event) -> list[float]:
    """Opens the page, and polls as the page tells htmx to. Returns the times between changes of its headline."""
    await asyncio.sleep(3 * number / BROWSERS)
    path, pause, headers = run.get_absolute_url(), 1.0, dict[str, str]()
    headline, changed_at, gaps = "", time.monotonic(), []
    async with aiohttp.ClientSession(rig.site_url, cookies={"sessionid": cookie}, raise_for_status=True) as session:
        while not stop.is_set():
            async with session.get(path, headers=headers, allow_redirects=False) as answer:
                page = await answer.text()
            if answer.status != 204:
                if not (poll := re.search(r'id="run"[^>]* hx-get="([^"]+)" hx-trigger="every (\d+)s', page)):
                    break
                path, pause = poll[1].replace("&amp;", "&"), float(poll[2])
                headers = {"HX-Request": "true", "HX-Target": "run"}
                if (now := page.partition("<h1>")[2].partition("</h1>")[0]) != headline:
                    gaps.append(time.monotonic() - changed_at)
                    headline, changed_at = now, time.monotonic()
            await asyncio.sleep(pause)
    return gaps[1:]


def small_run(rig: Rig) -> Rows:
    rig.tally(per_second=0)
    large = [rig.start(500) for _run in range(3)]
    wait_until(lambda: all(run.cases.filter(transcript__isnull=False).exists() for run in large))
    began, small = time.monotonic(), rig.start(1)
    rig.finish(small)
    yield "First call of a small run, beside three of 500 cases", "2 s", f"{rig.tally().marked - began:.1f} s"
    for run in large:
        rig.finish(run)


def busy_operator(rig: Rig) -> Rows:
    rig.tally(per_second=0)
    for _question in range(20):
        start_thread(User.objects.get(username="member0"), Flow.objects.get(), OperatorQuestion(text=verbatim("Hi")))
    wait_until(lambda: rig.tally().first)
    began, small = time.monotonic(), rig.start(1)
    rig.finish(small)
    yield "First call of a run, behind 20 slow Operator questions", "2 s", f"{rig.tally().marked - began:.1f} s"
    wait_until(lambda: not Thread.objects.filter(is_answering=True).exists())


def rate_limit(rig: Rig) -> Rows:
    played = rig.play(CASES, per_second=ALLOWED_RATE)
    reached = played.calls / (ALLOWED_RATE * (int(played.last) - int(played.first) + 1))
    refused = played.refused / (played.calls + played.refused)
    yield "Share of a rate limit that is used", "At least 80%", f"{reached:.0%}, with {refused:.0%} of calls refused"


def takeover(rig: Rig) -> Rows:
    """It kills the site, so it comes last."""
    if connection.vendor != "postgresql":
        return
    rig.tally(per_second=0)
    run = rig.start(10 * CASES)
    wait_until(lambda: rig.tally().calls)
    with running("evalsite", "worker"):
        time.sleep(5)
        for pid in family_of(rig.server.pid):
            os.kill(pid, signal.SIGKILL)
        killed_at = time.monotonic()
        time.sleep(1)
        rig.tally(per_second=0)
        wait_until(lambda: rig.tally().first)
        yield "A second cluster takes over after SIGKILL", "20 s", f"{rig.tally().first - killed_at:.0f} s"
        cancel_run(SYSTEM_ACTOR, run)
