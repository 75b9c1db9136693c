"""Builds the judge's input from a case. Every real conversation reaches a model through here, to be masked."""

from dataclasses import dataclass

from evalsite.flows.config import FlowConfig
from evalsite.flows.transcript import Transcript
from evalsite.inbox.importers.read_labels import without_ratings
from evalsite.inbox.masking import Masker
from evalsite.inbox.recorded import Customer, without_notes
from evalsite.knowledge.search import ArticleIndex
from evaluations.models import Case
from evaluations.replay_masking import mask_in_memory
from scorecards.criteria import Subject
from scorecards.judge_input import JudgeInput


@dataclass(frozen=True)
class JudgeInputBuilder:
    config: FlowConfig
    knowledge: ArticleIndex
    subject: Subject = "agent"

    def of(self, case: Case, *, masked: bool) -> JudgeInput:
        if masked:
            mask_in_memory(case)
        transcript = case.transcript or []
        if case.facts is None:
            attributes = case.scenario.attributes if case.scenario else {}
            return JudgeInput(
                transcript,
                self.config,
                self.knowledge,
                attributes,
                has_events=self.config.sees_every_call,
                final_records=case.final_records,
            )
        attributes = without_ratings(without_notes(case.facts.customer.attributes))
        if masked:
            masker = Masker(transcript, case.facts.customer, self.config)
            transcript, attributes = masker.transcript(transcript), masker.value(attributes)
        facts = (attributes, case.facts.has_events, case.ending, self.subject)
        return JudgeInput(transcript, self.config, self.knowledge, *facts)


def masked_transcript(transcript: Transcript) -> Transcript:
    """Mask a transcript whose customer and flow are unknown."""
    return Masker(transcript, Customer(), FlowConfig()).transcript(transcript)


def current_privacy(case: Case) -> tuple[bool, bool]:
    """Read afresh whether the case is erased, and whether its workspace masks real text."""
    row = Case.objects.filter(pk=case.pk).values_list("is_erased", "run__snapshot__flow__workspace__masks_real_text")
    return row.first() or (True, True)
