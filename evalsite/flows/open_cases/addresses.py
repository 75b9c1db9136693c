"""Finds the case that a request to the served tools is for: at a case's own address, or at a flow's fixed one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from evalsite.core.json_values import as_text
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft
from evalsite.flows.open_cases.actions import case_or_refuse, find_case, open_cases
from evalsite.flows.open_cases.models import OpenCase, ToolsAddress
from evalsite.flows.open_cases.routes import Refused
from evalsite.flows.open_cases.serving import config_of, report_unnamed_call, serve_call
from evalsite.flows.trace_context import case_prefix_in
from evalsite.flows.transcript import ConnectorCall
from evalsite.flows.turns import CASE_HEADER
from evalsite.jobs.deleted_rows import not_deleted

CASE_IN_META = "evalsite/case"


@dataclass(frozen=True)
class CaseTools:
    case: OpenCase

    @classmethod
    def at(cls, case_id: str) -> "CaseTools":
        return cls(find_case(case_id))

    def config(self, meta: dict[str, Any]) -> FlowConfig:
        return config_of(case_or_refuse(self.case.case_id))

    def call(self, name: str, arguments: Any, meta: dict[str, Any]) -> ConnectorCall:
        return serve_call(self.case, name, arguments)

    def callers(self) -> QuerySet[OpenCase]:
        return open_cases().filter(pk=self.case.pk)


@dataclass(frozen=True)
class FlowTools:
    flow_id: int
    headers: Mapping[str, str]

    @classmethod
    def at(cls, token: str, headers: Mapping[str, str]) -> "FlowTools":
        address = (
            ToolsAddress.objects.filter(not_deleted(ToolsAddress), token=token).first()
            if re.fullmatch(r"[0-9a-f]{32}", token)
            else None
        )
        if address is None:
            raise Refused(404, "unknown_address", "No flow has this address. Copy it from the flow's Connectors tab.")
        return cls(address.flow_id, headers)

    def config(self, meta: dict[str, Any]) -> FlowConfig:
        """The named case's flow. With none named, what is being tested now, or else the draft."""
        playing = open_cases().filter(flow_id=self.flow_id)
        case = self._named(meta) or playing.filter(run_id__isnull=False).order_by("-pk").first()
        return config_of(case) if case else Draft.objects.get(flow_id=self.flow_id).config

    def call(self, name: str, arguments: Any, meta: dict[str, Any]) -> ConnectorCall:
        if (case := self._named(meta)) is None:
            # A wrong id hides the caller just as a missing one does. Another flow's case is none of this one's.
            if self._named(meta, in_any_flow=True) is None:
                report_unnamed_call(self.flow_id, name)
            cause = f"Name an open case of this flow, in the {CASE_HEADER} header or as {CASE_IN_META} in _meta."
            raise Refused(404, "unknown_case", cause)
        return serve_call(case, name, arguments)

    def callers(self) -> QuerySet[OpenCase]:
        """The open cases that a request whose body was not read may be for."""
        playing = open_cases().filter(flow_id=self.flow_id, is_idle=False)
        return playing.filter(pk=case.pk) if (case := self._named({})) else playing

    def _named(self, meta: dict[str, Any], *, in_any_flow: bool = False) -> OpenCase | None:
        cases = OpenCase.objects.all() if in_any_flow else OpenCase.objects.filter(flow_id=self.flow_id)
        case_id, prefix = self._names_in(meta)
        if case_id:
            return cases.filter(case_id=case_id).first() if case_id.isalnum() else None
        return cases.filter(trace_prefix=prefix).first() if prefix else None

    def _names_in(self, meta: dict[str, Any]) -> tuple[str, str]:
        """The case's id and its traces' prefix. `_meta` comes first, since headers may be the whole connection's."""
        case_id = as_text(meta.get(CASE_IN_META) or self.headers.get(CASE_HEADER, ""))
        return case_id, case_prefix_in(as_text(meta.get("traceparent") or self.headers.get("traceparent", "")))
