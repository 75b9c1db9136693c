from typing import Any

from evaluations.models import Evaluation
from flows.forms.settings import real_effects_warning
from flows.models import Flow
from workspaces.access import Level, may
from workspaces.models import User


def evaluation_context(user: User, evaluation: Evaluation) -> dict[str, Any]:
    """`flow` is None for someone with whom only the evaluation is shared: they see nothing of the flow."""
    can_edit_flow = may(user, Level.EDIT, evaluation.flow)
    flow = evaluation.flow if can_edit_flow or may(user, Level.READ, evaluation.flow) else None
    return {
        "evaluation": evaluation,
        "flow": flow,
        "nav": "evaluations",
        "can_edit": can_edit_flow or may(user, Level.EDIT, evaluation),
        "can_edit_flow": can_edit_flow,
        "real_agent_warning": "" if evaluation.sampling else real_agent_warning(evaluation.flow),
    }


def real_agent_warning(flow: Flow) -> str:
    return real_effects_warning(flow.draft.config)
