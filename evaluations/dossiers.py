"""What the judge is given of a case. Every real conversation reaches a model through here."""

from dataclasses import dataclass

from evaluations.models import Case, Run
from flows.config import FlowConfig
from flows.knowledge import Knowledge
from inbox.masking import Masker
from scorecards.criteria import Subject
from scorecards.evidence import Dossier
from workspaces.models import Workspace


@dataclass(frozen=True)
class Dossiers:
    config: FlowConfig
    knowledge: Knowledge
    masks: bool
    subject: Subject = "agent"

    def of(self, case: Case) -> Dossier:
        transcript = case.transcript or []
        if case.facts is None:
            attributes = case.scenario.attributes if case.scenario else {}
            return Dossier(transcript, self.config, self.knowledge, attributes, has_events=not self.config.external)
        attributes = case.facts.customer.attributes
        if self.masks:
            masker = Masker(transcript, case.facts.customer, self.config)
            transcript, attributes = masker.transcript(transcript), masker.value(attributes)
        facts = (attributes, case.facts.has_events, case.ending, self.subject)
        return Dossier(transcript, self.config, self.knowledge, *facts)


def must_mask(run: Run) -> bool:
    """By today's setting, so that turning it on also covers conversations that were copied before."""
    return Workspace.objects.filter(flows=run.snapshot.flow_id, masks_real_text=True).exists()
