"""Commands with --server, against a real HTTP server."""

import json
import re
import socket
from urllib.request import Request, urlopen

import pytest

from evalsite.flows.models import Flow
from evaluations.models import Run
from tests.evalsite.api.conftest import SUITE
from tests.support.model_server import RawResponse
from tests.support.running import command
from tests.support.web_server import WebServer


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("evalsite.operations.remote.FIRST_PAUSES", [0])
    monkeypatch.setenv("EVALSITE_TOKEN", "evalsite_guess")


@pytest.fixture
def remote(live_server, api, monkeypatch):
    monkeypatch.setenv("EVALSITE_TOKEN", api.token)
    return lambda *arguments: command(*arguments, "--server", live_server.url)


@pytest.fixture
def same(remote, tmp_path):
    """Runs a command here and on the server, requires the same of both, and gives its exit status."""

    def run(*arguments, files=(), varying="^$"):
        results = []
        for name, send in (("here", command), ("there", remote)):
            paths = [tmp_path / name / form for form in files]
            printed = send(*arguments, *(f"--{path.name}={path}" for path in paths))
            texts = [printed.out, printed.err, *(path.read_text() for path in paths)]
            assert all(texts[2:])
            results.append((printed.status, [re.sub(varying, "", text) for text in texts]))
        assert results[0] == results[1]
        return results[0][0]

    return run


def test_reading_gives_the_same_output_files_and_status(shop, break_returns, same):
    command("run", "Shop", "Basics")
    break_returns()
    command("run", "Shop", "Basics")
    old = Run.objects.last().pk
    for form in ([], ["--json"]):
        assert same("show", "last", "--wait", *form, files=["junit", "markdown"]) == 1
        assert same("compare", old, "last", *form, files=["markdown"]) == 1
    assert (same("show", old), same("compare", old, old), same("dump", "Shop")) == (0, 0, 0)


def test_loading_and_errors_on_a_server_match_local_ones(shop, same, tmp_path):
    (good := tmp_path / "good.yaml").write_text(SUITE.replace("contains: Hello", "procedure: Gone"), "utf-16")
    (bad := tmp_path / "bad.yaml").write_text(SUITE.replace("says:", "sayz:"))
    assert same("load", good) == 0
    for arguments in [
        ["load", bad],
        ["run", "Shp", "Basics"],
        ["run", "Shop", "Basics", "--repeats", "0"],
        ["run", "Shop", "Basics", "--endpoint", "staging"],
        ["run", "Shop", "Basics", "--workspace", "A/B & c"],
        ["show", "last"],
        ["show", "../usage"],
    ]:
        assert same(*arguments) == 2


def test_running_gives_the_same_output_files_and_status(shop, break_returns, worker, same):
    options = {"files": ["junit", "markdown"], "varying": r'run id \d+|time(stamp)?="[^"]+"|[\d.]+ s\b'}
    assert same("run", "Shop", "Manners", "--repeats", 2, **options) == 0
    assert same("run", "Shop", "--all", **options) == 1
    assert same("run", "Shop", "--all", "--against", "published", **options) == 0
    break_returns()
    assert same("run", "Shop", "--all", "--against", "published", "--confirm", **options) == 1


def test_a_break_is_confirmed_on_the_server_and_last_skips_comparison_runs(shop, break_returns, worker, remote):
    break_returns()
    against = ("run", "Shop", "Basics", "--against", "published", "--json")
    checked = remote(*against, "--no-confirm")
    assert (checked.status, json.loads(checked.out)["unconfirmed"]) == (1, ["Devolução"])
    assert not Run.objects.filter(purpose=Run.Purpose.CONFIRM).exists()
    checked = remote(*against)
    result = json.loads(checked.out)
    assert (checked.status, result["broke"], result["unconfirmed"]) == (1, ["Devolução"], [])
    assert Run.objects.first().purpose in Run.COMPARISON_ONLY
    compared = json.loads(remote("compare", Run.objects.last().pk, "last", "--confirm", "--json").out)
    assert compared == result["comparisons"][0]


def test_publishing_on_a_server_matches_publishing_locally(shop, break_returns, remote, same):
    break_returns()
    assert remote("publish", "Shop").out == "Snapshot 3 is now the baseline. Nothing changes for your customers.\n"
    assert Flow.objects.get(name="Shop").published.number == 3
    assert (same("publish", "Shop"), same("publish", "Shp")) == (0, 2)


def test_no_wait_leaves_a_run_that_can_be_cancelled(shop, remote):
    assert json.loads(remote("run", "Shop", "--all", "--no-wait", "--json").out)["runs"][1]["status"] == "evaluating"
    assert remote("cancel", "last").out == "Cancelled after 0 of 1.\n"
    assert remote("show", "last", "--wait").status == 2


def test_an_answer_that_is_lost_starts_no_second_run(shop, remote, live_server):
    def relay(request):
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        with urlopen(Request(live_server.url + request.path, request.body.encode() or None, headers)) as answer:
            return RawResponse(answer.status, answer.read().decode()) if len(proxy.received) > 1 else None

    with WebServer(relay) as proxy:
        printed = command("run", "Shop", "Basics", "--no-wait", "--server", proxy.url)
    assert [request.method for request in proxy.received] == ["POST", "POST", "GET"]
    assert (printed.status, printed.err) == (0, f"Started run id {Run.objects.get().pk}.\n")


def test_a_remote_command_needs_no_data_folder_and_ignores_the_jobs_own_settings(
    shop, remote, api, spawn, live_server, tmp_path
):
    theirs = {"DATABASE_URL": "mysql://", "DJANGO_SETTINGS_MODULE": "theirs", "EVALSITE_DATA_DIR": str(tmp_path / "no")}
    process = spawn("run", "Shop", "Basics", "--no-wait", f"--server={live_server}", EVALSITE_TOKEN=api.token, **theirs)
    assert "Evaluating: 0 of 2 done." in process.communicate(timeout=60)[0]
    publishing = spawn("publish", "Shop", f"--server={live_server}", EVALSITE_TOKEN=api.token, **theirs)
    assert "is now the baseline" in publishing.communicate(timeout=60)[0]
    assert (process.returncode, (tmp_path / "no").exists()) == (0, False)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_followed(status):
    with (
        WebServer(RawResponse(200)) as other,
        WebServer(RawResponse(status, headers={"Location": other.url})) as server,
    ):
        printed = command("show", "last", "--server", server.url)
    assert (printed.status, other.received) == (2, [])
    assert f"redirects to {other.url}, and the token is not sent on" in printed.err


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (RawResponse(200, "<html>"), "did not answer as Evalsite's API does"),
        (RawResponse(404, "<html>"), "did not answer as Evalsite's API does"),
        (RawResponse(502, "<html>"), "answered with status 502"),
        (RawResponse(401, {"cause": "No\x1b[2J."}), "No\ufffd[2J."),
        (None, "did not answer: Remote end closed"),
    ],
)
def test_a_wrong_answer_is_a_plain_message_and_status_2(answer, message):
    with WebServer(answer) as server:
        printed = command("run", "Shop", "--all", "--server", server.url)
    assert (printed.status, printed.out) == (2, "")
    assert message in printed.err


def test_a_load_that_got_no_answer_does_not_claim_that_nothing_was_loaded(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert command("load", tmp_path / "suite.yaml", "--server", url).err.startswith(f"{url} did not answer: ")


@pytest.mark.parametrize(
    ("address", "token", "message"),
    [
        ("", "t", "--server: This must be a web address"),
        ("http://evalsite.invalid", "t", "--server: Use https://."),
        ("https://evalsite.invalid", " ", "needs a token in EVALSITE_TOKEN"),
        ("https://evalsite.invalid", "a\nb", "Paste it again."),
    ],
)
def test_a_bad_address_or_token_is_refused_before_anything_is_sent(monkeypatch, address, token, message):
    monkeypatch.setenv("EVALSITE_TOKEN", token)
    printed = command("show", "last", "--server", address)
    assert (printed.status, message in printed.err) == (2, True)
