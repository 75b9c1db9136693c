"""What to add to an agent so that Evalsite sees more of it. A test checks each line of code against `examples/`."""

from dataclasses import dataclass

FRAMEWORKS = {
    "openai_agent": "OpenAI Agents SDK",
    "pydantic_ai_agent": "Pydantic AI",
    "langgraph_agent": "LangGraph",
    "a2a_agent": "A2A SDK",
}

SHOP_URL = """\
EVALSITE_URL = os.environ.get("EVALSITE_URL")

# In the request's handler. SHOP_URL is where the real tools are.
served = request.headers.get("X-Evalsite-Tools", "")
shop = served if EVALSITE_URL and served.startswith(f"{EVALSITE_URL}/") else SHOP_URL
"""
SERVED_TOOLS_CODE = {
    "openai_agent": """\
shop = MCPServerStreamableHttp(
    {"url": f"{os.environ['SHOP_URL']}/mcp"},
    tool_meta_resolver=lambda call: {"evalsite/case": call.run_context.context},
)

# In Agent(…):
mcp_servers=[shop],

# In the request's handler:
case = request.headers.get("X-Evalsite-Case", "")
result = await Runner.run(agent, (await request.json())["input"], context=case)""",
    "pydantic_ai_agent": f"""\
{SHOP_URL}
# In agent.run(…):
toolsets=[MCPToolset(f"{{shop}}/mcp")],""",
    "langgraph_agent": f"""\
{SHOP_URL}config: RunnableConfig = {{"configurable": {{"thread_id": question.session, "shop": shop}}}}

# Each tool posts its arguments under its own name:
def get_order(order_id: str, config: RunnableConfig) -> str:
    \"""Looks an order up.\"""
    return http.post(f"{{config['configurable']['shop']}}/get_order", json={{"order_id": order_id}}).text""",
    "a2a_agent": """\
shop = httpx.AsyncClient(base_url=os.environ["SHOP_URL"])

# Where a tool is called:
case = {"X-Evalsite-Case": context.metadata.get("evalsite_case", "")}
return (await shop.post(name, json=json.loads(arguments), headers=case)).text""",
}
USES_FIXED_ADDRESS = ("openai_agent", "a2a_agent")

EXPORTER_PACKAGES = "opentelemetry-distro opentelemetry-exporter-otlp-proto-http opentelemetry-instrumentation-fastapi"
# For each framework: its instrumentation's package, and its lines, if it needs any.
TRACES_CODE = {
    "openai_agent": ("openinference-instrumentation-openai-agents", ""),
    "pydantic_ai_agent": ("", "Agent.instrument_all()"),
    "langgraph_agent": ("openinference-instrumentation-langchain", ""),
    "a2a_agent": (
        "openinference-instrumentation-openai",
        """\
from opentelemetry import trace

# Around each tool's call:
about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
with trace.get_tracer(__name__).start_as_current_span(name, attributes=about) as span:
    span.set_attribute("gen_ai.tool.call.arguments", arguments)
    result = await call_tool(name, arguments, context)
    span.set_attribute("gen_ai.tool.call.result", result)""",
    ),
}


@dataclass(frozen=True)
class Snippet:
    example: str
    shell: str
    code: str

    @property
    def framework(self) -> str:
        return FRAMEWORKS[self.example]


def served_tools_snippets(site: str, fixed_url: str) -> list[Snippet]:
    fixed, for_each_case = f"export SHOP_URL={fixed_url}", f"export EVALSITE_URL={site}"
    return [
        Snippet(it, fixed if it in USES_FIXED_ADDRESS else for_each_case, SERVED_TOOLS_CODE[it]) for it in FRAMEWORKS
    ]


def traces_snippets(traces_url: str) -> list[Snippet]:
    variables = (
        f"export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={traces_url}\n"
        "export OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20TOKEN\n"
        "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf OTEL_METRICS_EXPORTER=none OTEL_LOGS_EXPORTER=none\n"
        "opentelemetry-instrument uvicorn agent:app"
    )
    return [
        Snippet(example, f"pip install {EXPORTER_PACKAGES} {package}".strip() + f"\n{variables}", code)
        for example, (package, code) in TRACES_CODE.items()
    ]
