from typing import Any

from evaluations.models import Evaluation
from flows.forms.settings import real_effects_warning
from flows.models import Flow
from workspaces.access import Level, may
from workspaces.models import User


def evaluation_context(user: User, evaluation: Evaluation) -> dict[str, Any]:
    """`flow` is None for someone with whom only the evaluation is shared: they see nothing of the flow."""
    flow = evaluation.flow if may(user, Level.READ, evaluation.flow) else None
    return {
        "evaluation": evaluation,
        "flow": flow,
        "nav": "evaluations",
        "can_edit": may(user, Level.EDIT, evaluation),
        "can_edit_flow": flow is not None and may(user, Level.EDIT, flow),
        "real_agent_warning": "" if evaluation.sampling else real_agent_warning(evaluation.flow),
    }


def real_agent_warning(flow: Flow) -> str:
    return real_effects_warning(flow.draft.config)
