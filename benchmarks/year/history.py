"""Fills the demo's main flow with a year of copies: simulated runs, an hourly monitor, reviews and their records."""

import random
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from itertools import cycle, islice
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Max, Model
from django.utils import timezone

from benchmarks.year.copying import Copier, Row, rows_by, stored_rows
from evalsite.experiments.models import Experiment, Variant
from evalsite.inbox.models import Conversation, ConversationField
from evalsite.insights.models import ConversationTopic, ConversationVector, SimulationTopic
from evalsite.llm.calls.models import CallTotal, ModelCall
from evalsite.monitors.models import Monitor, MonitorResult
from evalsite.reviews.answers import reviewed_grades
from evalsite.reviews.models import Answer
from evalsite.reviews.scales import is_judged
from evalsite.workspaces.models import AuditEntry, Notification, User
from evaluations.models import Case, Evaluation, Grade, Run, Simulation
from usage.ledger import basis_for
from usage.models import LedgerEntry, Segment
from usage.monthly_reports import close_past_months

DAYS, CASES, CONVERSATIONS = 365, 80_000, 50_000
LARGE_EVALUATION, SMALL_EVALUATIONS, EXPERIMENTS = 100, 100, 12
# Of monitored conversations and of simulated cases. One review in five is blind, and one rating in ten is corrected.
REVIEWED, REVIEWED_SIMULATED = 0.05, 0.005
FIELDS = {"plan": ["free", "pro", "team"], "country": ["BR", "PT", "ES", "MX", "AR"]}
NOTIFICATIONS, AUDIT_ENTRIES = 5000, 10_000


class History:
    def __init__(self, share: float) -> None:
        self.share, self.copier, self.dice, self.now = share, Copier(), random.Random(1), timezone.now()
        self.monitor = Monitor.objects.earliest("pk")
        self.flow, self.admin = self.monitor.flow, User.objects.earliest("pk")
        self.cases, self.grades = rows_by("run_id", Case.objects.all()), rows_by("case_id", Grade.objects.all())
        self.calls, self.totals = (rows_by("run_id", model.objects.all()) for model in (ModelCall, CallTotal))
        self.ledger = rows_by("run_id", LedgerEntry.objects.all())
        self.numbers = dict(Run.objects.order_by().values_list("evaluation").annotate(Max("number")))
        self.months: dict[date, int] = {}
        # For each played case: the judge's ratings, each with the choices that a reviewer has.
        self.ratings = {
            case.pk: [it for it in reviewed_grades(case, []) if is_judged(it.grade) and it.choice]
            for case in Case.objects.select_related("run").prefetch_related("grades")
        }
        self.answer = stored_rows(Answer.objects.all())[0]

    def times(self, count: float) -> Iterator[datetime]:
        """Evenly spaced over the year, oldest first."""
        count = max(round(count), 2)
        return (self.now - timedelta(days=DAYS) * (1 - (number + 1) / count) for number in range(count))

    def key(self) -> UUID:
        return UUID(int=self.dice.getrandbits(128))

    def simulated(self) -> None:
        """A large evaluation runs nightly, and weekly with five trials. Small ones make up the rest of the cases."""
        experiment = Experiment.objects.earliest("pk")
        source = experiment.evaluation
        played = stored_rows(source.runs.filter(purpose=Run.Purpose.FULL))
        large = self.evaluation(source, "Regression", LARGE_EVALUATION)
        small = [self.evaluation(source, f"Area {number}", 10) for number in range(SMALL_EVALUATIONS)]
        plan = [(at, large, 1) for at in self.times(DAYS * self.share)]
        plan += [(at - timedelta(hours=1), large, 5) for at in self.times(52 * self.share)]
        variants = stored_rows(experiment.variants.all())
        left = CASES * self.share - LARGE_EVALUATION * sum(repeats for _at, _evaluation, repeats in plan)
        plan += [(at, evaluation, 1) for at, evaluation in zip(self.times(left / 10), cycle(small))]
        for (at, evaluation, repeats), run in zip(sorted(plan, key=lambda it: it[0]), cycle(played)):
            self.simulated_run(run, *evaluation, repeats, at)
        [row], runs = stored_rows(Experiment.objects.filter(pk=experiment.pk)), stored_rows(experiment.runs)
        for number, at in enumerate(self.times(EXPERIMENTS * self.share), 100):
            copy = self.copier.copy(Experiment, row, evaluation_id=large[0], number=number, started_at=at)
            for variant, run in zip(variants, runs, strict=True):
                run_id = self.simulated_run(run, *large, row["repeats"], at)
                self.copier.copy(Variant, variant, experiment_id=copy["id"], run_id=run_id)

    def evaluation(self, source: Evaluation, name: str, size: int) -> tuple[int, list[tuple[object, str]]]:
        """The copy's id, and for each of its simulations the original's key and its own."""
        [row] = stored_rows(Evaluation.objects.filter(pk=source.pk))
        pk = self.copier.copy(Evaluation, row, name=name, name_hash=Evaluation(name=name).hash_of_name())["id"]
        keys, topics = [], rows_by("simulation_id", SimulationTopic.objects.all())
        for position, simulation in enumerate(islice(cycle(stored_rows(source.simulations.all())), size), 1):
            copy = self.copier.copy(Simulation, simulation, evaluation_id=pk, position=position, key=self.key())
            keys.append((simulation["key"], copy["key"]))
            for topic in topics[simulation["id"]]:
                self.copier.copy(SimulationTopic, topic, simulation_id=copy["id"])
        return pk, keys

    def simulated_run(
        self, run: Row, evaluation_id: int, keys: list[tuple[object, str]], repeats: int, at: datetime
    ) -> int:
        copy = self.run(run, at, len(keys) * repeats, evaluation_id=evaluation_id, repeats=repeats)
        played = {case["simulation_key"]: case for case in self.cases[run["id"]]}
        for position in range(len(keys) * repeats):
            old_key, key = keys[position // repeats]
            changes = {"position": position + 1, "repeat": position % repeats + 1, "simulation_key": key}
            case = self.case(played[old_key], copy, at, **changes)
            if self.dice.random() < REVIEWED_SIMULATED:
                self.review(played[old_key], case, at)
        return int(copy["id"])

    def monitored(self) -> None:
        """The monitor checks every hour, and grades the conversations that have closed since."""
        [run] = stored_rows(self.monitor.evaluation.runs.order_by("pk").filter(number=1))
        results = rows_by("case_id", MonitorResult.objects.all())
        conversations = rows_by("id", self.flow.conversations.all())
        parts: list[type[Model]] = [ConversationField, ConversationTopic, ConversationVector]
        attached = {model: rows_by("conversation_id", model._default_manager.all()) for model in parts}
        checks, total = list(self.times(DAYS * 24 * self.share)), round(CONVERSATIONS * self.share)
        for number, at in enumerate(checks):
            size = total * (number + 1) // len(checks) - total * number // len(checks)
            copy = self.run(run, at, size)
            for position, played in enumerate(self.dice.choices(self.cases[run["id"]], k=size), 1):
                [row], [result] = conversations[played["conversation_id"]], results[played["id"]]
                last_at = at - timedelta(minutes=60 - position)
                pk = self.conversation(row, last_at, attached)
                case = self.case(played, copy, at, position=position, conversation_id=pk, simulation_key=self.key())
                is_reviewed = self.dice.random() < REVIEWED and self.review(played, case, at)
                self.copier.copy(
                    MonitorResult,
                    result,
                    case_id=case["id"],
                    conversation_id=pk,
                    at=last_at,
                    day=last_at.date(),
                    seen_last_at=last_at,
                    has_answers=is_reviewed,
                    is_reviewed=is_reviewed,
                    reviewed_score=case["score"] if is_reviewed else None,
                    reviewed_quality=case["quality"] if is_reviewed else "",
                )

    def conversation(self, row: Row, at: datetime, attached: Mapping[type[Model], Mapping[int, list[Row]]]) -> int:
        name, started_at = self.key().hex, at - timedelta(minutes=5)
        times = {"started_at": started_at, "last_at": at, "closes_at": at}
        pk = self.copier.copy(Conversation, row, id_hash=name * 2, source_id=name, **times)["id"]
        for model, rows in attached.items():
            for part in rows[row["id"]]:
                self.copier.copy(model, part, conversation_id=pk, started_at=started_at)
        for field, values in FIELDS.items():
            labels = {"flow_id": self.flow.pk, "name": field, "value": self.dice.choice(values)}
            self.copier.copy(ConversationField, labels, conversation_id=pk)
        return int(pk)

    def run(self, run: Row, at: datetime, size: int, **changes: int) -> Row:
        """Copies a run without its cases. Its totals of model calls are the original's, scaled to its size."""
        evaluation = changes.get("evaluation_id", run["evaluation_id"])
        number = self.numbers[evaluation] = self.numbers.get(evaluation, 0) + 1
        copy = self.copier.copy(Run, run, number=number, root_number=number, started_at=at, finished_at=at, **changes)
        when = {"run_id": copy["id"], "day": at.date()}
        for entry in self.ledger[run["id"]]:
            cases = size if entry["cases"] > 0 else 0
            self.copier.copy(LedgerEntry, entry, month_id=self.month(at), cases=cases, at=at, **when)
        for total in self.totals[run["id"]]:
            sums = {name: total[name] * size // len(self.cases[run["id"]]) for name in ("calls", *CallTotal.SUMS)}
            self.copier.copy(CallTotal, total, id=self.key().hex * 2, **when, **sums)
        return copy

    def month(self, at: datetime) -> int:
        if (first_day := at.date().replace(day=1)) not in self.months:
            basis = {"basis": basis_for(self.flow.workspace, first_day)}
            self.months[first_day] = self.flow.workspace.months.get_or_create(first_day=first_day, defaults=basis)[0].pk
        return self.months[first_day]

    def case(self, played: Row, run: Row, at: datetime, **changes: object) -> Row:
        """Copies a case with its grades, its agent's model calls and one other call."""
        play_id = played["play_id"] and self.key()
        changes |= {"run_id": run["id"], "play_id": play_id, "started_at": at, "finished_at": at}
        case = self.copier.copy(Case, played, **changes)
        for grade in self.grades[played["id"]]:
            self.copier.copy(Grade, grade, case_id=case["id"])
        calls = self.calls[played["run_id"]]
        own = [call for call in calls if play_id and call["play_id"] == played["play_id"]]
        for call in (*own, next(call for call in calls if call["play_id"] is None)):
            ids = {"id": self.key(), "run_id": run["id"], "play_id": call["play_id"] and play_id}
            self.copier.copy(ModelCall, call, at=at, day=at.date(), **ids)
        return case

    def review(self, played: Row, case: Row, at: datetime) -> bool:
        is_blind = self.dice.random() < 0.2
        for item in self.ratings[played["id"]]:
            self.copier.copy(
                Answer,
                self.answer,
                case_id=case["id"],
                key=item.grade.key,
                definition_hash=item.grade.definition_hash,
                choice=self.dice.choice(list(item.scale.choices)) if self.dice.random() < 0.1 else item.choice,
                shown_choice="" if is_blind else item.choice,
                is_blind=is_blind,
                at=at,
            )
        return bool(self.ratings[played["id"]])

    def logs(self) -> None:
        [notification, *_others] = stored_rows(Notification.objects.all())
        for at in self.times(NOTIFICATIONS * self.share):
            self.copier.copy(Notification, notification, user_id=self.admin.pk, created_at=at)
        for at, entry in zip(self.times(AUDIT_ENTRIES * self.share), cycle(stored_rows(AuditEntry.objects.all()))):
            self.copier.copy(AuditEntry, entry, at=at)


def add_year(share: float = 1) -> None:
    """`share` is the part of the year's rows to add: 0.1 for a tenth."""
    with transaction.atomic():
        Segment.objects.update(cases=1_000_000)
        history = History(share)
        history.simulated()
        history.monitored()
        history.logs()
        history.copier.finish()
        close_past_months(history.flow.workspace)
    if connection.vendor == "postgresql":
        # As autovacuum would have while the rows arrived.
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
