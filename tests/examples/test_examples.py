"""Runs each agent in `examples/` against a real site. Only the model is scripted. `make examples` installs them."""

import json
import os
import re
import shutil
import socket
import subprocess
from difflib import SequenceMatcher
from pathlib import Path

import httpx2
import pytest
import yaml

from evalsite.flows.models import Flow
from evalsite.flows.open_cases.fixed_address import fixed_tools_path
from evalsite.flows.open_cases.site import site_url
from evalsite.traces.actions import make_token
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.examples.support_model import RULE, answer
from tests.support.running import command, eventually
from tests.support.web_server import WebServer

EXAMPLES = Path(__file__).parents[2] / "examples"
AGENTS = ["openai_agent", "pydantic_ai_agent", "langgraph_agent", "a2a_agent"]
# The others are given each case's own address.
WITH_FIXED_ADDRESS = ["openai_agent", "a2a_agent"]
# The agents share one environment, where a real one has only its own installed.
INSTRUMENTATIONS = {"langgraph_agent": "langchain", "a2a_agent": "openai"}


def without_marks(path):
    return [re.sub(r"  # Evalsite.*", "", line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("name", AGENTS)
def test_at_most_ten_lines_differ_from_the_agent_before_evalsite(name):
    """`before/` has each agent as it would be with no test tools and no traces."""
    example, before = EXAMPLES / f"{name}.py", Path(__file__).with_name("before") / f"{name}.py"
    edits = SequenceMatcher(None, without_marks(before), without_marks(example), autojunk=False).get_opcodes()
    edits = [(range(a, b), range(c, d)) for kind, a, b, c, d in edits if kind != "equal"]
    count = sum(max(len(old), len(new)) for old, new in edits)
    marked = [number for number, line in enumerate(example.read_text().splitlines()) if "# Evalsite" in line]
    assert (count <= 10, marked) == (True, [number for _old, new in edits for number in new])
    assert not re.search("evalsite|telemetry|openinference|instrument", before.read_text(), re.IGNORECASE)
    assert {path.stem for path in EXAMPLES.glob("*.py")} == set(AGENTS), "A helper module's lines count too."
    assert re.findall(r"\| (\d+) \|", (EXAMPLES / "README.md").read_text())[AGENTS.index(name)] == str(count)


@pytest.fixture
def start_agent(tmp_path, load):
    """Loads an example's suite and starts a copy of its agent. Returns the flow."""
    folder, started = shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns(".*")), []

    def start(name, site):
        listener = socket.create_server(("127.0.0.1", 0))
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        suite = yaml.safe_load(re.sub(r"127\.0\.0\.1:\d+", address, (folder / f"{name}.yaml").read_text()))
        suite["flow"]["external"]["trace_delay"] = 1
        load(suite)
        flow = Flow.objects.get(name=suite["flow"]["name"])
        variables = {"PATH": os.environ["PATH"], "AGENT_URL": f"http://{address}", "OTEL_BSP_SCHEDULE_DELAY": "50"}
        variables |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "none", "MODEL": "support"}
        variables["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{site}/v1/traces"
        variables["OTEL_EXPORTER_OTLP_TRACES_HEADERS"] = (
            f"Authorization=Bearer%20{make_token(SYSTEM_ACTOR, flow, name)}"
        )
        variables |= {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        variables |= {"OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}
        others = (it for agent, it in INSTRUMENTATIONS.items() if agent != name)
        variables["OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"] = ",".join(["openai_agents", *others])
        fixed = {"SHOP_URL": site + fixed_tools_path(SYSTEM_ACTOR, flow)}
        variables |= fixed if name in WITH_FIXED_ADDRESS else {"EVALSITE_URL": site}
        serve = [
            EXAMPLES / ".venv/bin/opentelemetry-instrument",
            EXAMPLES / ".venv/bin/uvicorn",
            f"{name}:app",
            "--fd",
            str(listener.fileno()),
            "--log-level",
            "warning",
        ]
        # The socket is listening already, so a request waits for the agent to start.
        with listener:
            started.append(subprocess.Popen(serve, cwd=folder, env=variables, pass_fds=[listener.fileno()]))
        return flow

    with WebServer(answer) as model:
        yield start
    for process in started:
        process.kill()
        process.wait()


def run(flow):
    """The exit status, why each check that did not pass did not, and the agent's tokens."""
    # A turn's time limit must not include the agent's start.
    httpx2.get(flow.draft.config.external.url, timeout=120, trust_env=False)
    ran = command("run", flow.name, "Orders", "--json")
    assert ran.out, ran.err
    result = json.loads(ran.out)
    reasons = [it["reason"] for case in result["cases"] for it in case["grades"] if it["rating"] != "pass"]
    reasons += [case["error"] for case in result["cases"] if case["error"]]
    return ran.status, reasons, result["tokens"].get("agent")


@pytest.mark.examples
def test_each_passes_its_suite_and_fails_it_once_it_is_broken(spawn, start_agent, settings, tmp_path):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    spawn("serve", "--no-worker", "--port", port)
    site = eventually(site_url)
    flows = {name: start_agent(name, site) for name in AGENTS}

    # The tokens are the scripted model's, as the agent's spans report them.
    sound = (0, [], {"calls": 9, "input_tokens": 90, "output_tokens": 18, "cached_tokens": 0, "reasoning_tokens": 0})
    assert {name: run(flow) for name, flow in flows.items()} == dict.fromkeys(AGENTS, sound)

    instructions = tmp_path / "examples/instructions.txt"
    instructions.write_text(instructions.read_text().replace(RULE, ""))
    for flow in flows.values():
        status, [reason], _tokens = run(flow)
        assert (status, "A2" in reason, "shipped → cancelled" in reason) == (1, True, True), reason
