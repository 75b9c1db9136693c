"""Group reviews by judge setup: one wording of a criterion with one judge model. Each is measured separately."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.translation import gettext as _

from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import DisplayText
from evalsite.flows.models import Flow
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.reviews.accuracy import Accuracy
from evalsite.reviews.rating_pairs import REPLY_CHECKS, RatingPair, rating_pairs_in
from evalsite.reviews.scales import RatingScale
from evaluations.models import Evaluation
from scorecards.criteria import Criterion

CriterionUse = tuple[Evaluation, Criterion]


@dataclass
class JudgeSetup:
    # None for reply checks.
    criterion: Criterion | None
    judge_model: str
    is_current: bool = False
    pairs: list[RatingPair] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.criterion.key if self.criterion else REPLY_CHECKS

    @property
    def label(self) -> DisplayText:
        return self.criterion.label if self.criterion else _("Reply checks")

    @cached_property
    def id(self) -> str:
        return fingerprint([self.key, self.criterion and self.criterion.fingerprint(), self.judge_model])[:12]

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.pairs)


def criteria_in_use(flow: Flow) -> list[CriterionUse]:
    """Return each criterion that the flow's evaluations and monitors use now, with its evaluation."""
    evaluations = Evaluation.with_monitors.filter(flow=flow).prefetch_related("scorecard").order_by("name")
    scorecards = ((evaluation, evaluation.scorecard_snapshot()) for evaluation in evaluations)
    return [(evaluation, item) for evaluation, scorecard in scorecards if scorecard for item in scorecard.criteria]


def judge_setups_in(flow: Flow, key: str = "") -> dict[str, list[JudgeSetup]]:
    """Return the flow's setups by criterion key: the current ones first, then the others, newest first."""
    judge = model_roles_of(flow.workspace_id).models["judge"]
    # Evaluations that share a scorecard share its objects, and each setup's id is slow to work out.
    criteria = [None, *{id(criterion): criterion for _evaluation, criterion in criteria_in_use(flow)}.values()]
    current = [JudgeSetup(criterion, judge, is_current=True) for criterion in criteria]
    found = {setup.id: setup for setup in current if key in ("", setup.key)}
    alike: defaultdict[tuple[str, str, str], list[RatingPair]] = defaultdict(list)
    for pair in rating_pairs_in(flow, key):
        alike[pair.key, pair.answer.definition_hash if pair.scale.criterion else "", pair.judge_model].append(pair)
    for pairs in alike.values():
        setup = JudgeSetup(pairs[0].scale.criterion, pairs[0].judge_model)
        found.setdefault(setup.id, setup).pairs = pairs
    by_key = defaultdict(list)
    for setup in found.values():
        by_key[setup.key].append(setup)
    return dict(by_key)


def current_use_of(setup: JudgeSetup, flow: Flow) -> CriterionUse | None:
    """Find where the setup's criterion is used now. None if it is gone, or its options have changed."""
    if (old := setup.criterion) is None:
        return None
    reviewed = {pair.case.run.evaluation_id for pair in setup.pairs}
    uses = (use for use in criteria_in_use(flow) if use[1].key == old.key)
    choices, wording = RatingScale(old).choices.keys(), old.fingerprint()
    fitting = [use for use in uses if RatingScale(use[1]).choices.keys() == choices]
    # Two evaluations may each have a criterion of their own with the same name.
    return max(fitting, key=lambda use: (use[1].fingerprint() == wording, use[0].pk in reviewed), default=None)


def overview_rows(flow: Flow) -> list[tuple[JudgeSetup, int]]:
    """Return each criterion's current or else newest setup, worst first, with its older setups' number of reviews."""
    rows = [
        (setup, sum(len(other.accuracy.pairs) for other in setups if not other.is_current and other is not setup))
        for setups in judge_setups_in(flow).values()
        for setup in [setup for setup in setups if setup.is_current] or setups[:1]
    ]
    return sorted(rows, key=lambda row: _worst_first(row[0]))


def _worst_first(setup: JudgeSetup) -> tuple[bool, bool, int, int]:
    percent = setup.accuracy.agreement.percent
    return not setup.is_current, percent is None, percent or 0, -len(setup.pairs)
