"""Forms for the inbox's settings, a file's column mapping, sampling and replays."""

from collections import Counter
from typing import Any

from django import forms
from django.db.models import F
from django.http import QueryDict
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from pydantic import ValidationError

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField, day_field, set_name_choices
from evalsite.core.forms.pydantic_forms import PydanticForm, ValidValues, text_area
from evalsite.core.frozen_models import fingerprint
from evalsite.core.text import one_line
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.flows.transcript import TranscriptEntry
from evalsite.inbox.importers.ratings import ENDS
from evalsite.inbox.importers.read_labels import LABEL_COLUMNS
from evalsite.inbox.importers.types import COLUMN_LABELS, ImportAnswers, ImportPreview
from evalsite.inbox.models import Author, Inbox
from evalsite.inbox.sampling import BOTH_DATES, DEFAULT_CONVERSATIONS, DEFAULT_WINDOW, WINDOWS, Sampling

RECENT_CONVERSATIONS = 500
SAMPLE_CHARACTERS = 120


def author_choices(flow: Flow, authors: list[Author]) -> list[tuple[int, str]]:
    """Returns (id, label), busiest first. Samples are never stored, so that none outlives an erasure."""
    counts: Counter[str] = Counter()
    samples: dict[str, str] = {}
    recent = flow.conversations.filter(erased_at=None).only("flow", "recorded").order_by("-pk")[:RECENT_CONVERSATIONS]
    for recorded in filter(None, (row.recorded for row in (recent.iterator(chunk_size=50) if authors else []))):
        for part in recorded.parts:
            if part.kind == "unknown" and part.text and part.author not in recorded.customer.authors:
                counts[part.author] += 1
                samples.setdefault(part.author, part.text)

    def label(author: Author) -> str:
        if not (count := counts[author.key]):
            return author.label
        return ngettext(
            "%(author)s, %(count)s recent message: “%(sample)s”",
            "%(author)s, %(count)s recent messages, such as “%(sample)s”",
            count,
        ) % {"author": author.label, "count": count, "sample": one_line(samples[author.key], SAMPLE_CHARACTERS)}

    return [(author.pk, label(author)) for author in sorted(authors, key=lambda author: -counts[author.key])]


MOST_AUTHORS_SHOWN = 1000


class InboxSettingsForm(EditForm):
    ai_authors = forms.ModelMultipleChoiceField(
        Author.objects.none(),
        label=_("Which of these is the AI agent?"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Your files do not say. Whoever is not ticked counts as a human teammate."),
    )
    # An author who arrives while the page is open stays undecided.
    newest_shown = forms.IntegerField(widget=forms.HiddenInput, required=False, min_value=0, max_value=2**62)
    handoff_tools = forms.CharField(
        label=_("Tools that mean a handoff"),
        required=False,
        max_length=5000,
        widget=text_area(3),
        help_text=_("One name a line. A real conversation in which the agent called one has the ending “handed off”."),
    )

    def __init__(self, data: Any, inbox: Inbox) -> None:
        authors = inbox.flow.authors.all()
        self.authors = list(authors.order_by(F("is_ai").desc(nulls_first=True), "pk")[:MOST_AUTHORS_SHOWN])
        initial = {
            "ai_authors": [author.pk for author in self.authors if author.is_ai],
            "newest_shown": max((author.pk for author in self.authors), default=0),
            "handoff_tools": "\n".join(inbox.handoff_tools),
        }
        super().__init__(data, initial=initial)
        picker: Any = self.fields["ai_authors"]
        picker.queryset = authors
        picker.widget.choices = author_choices(inbox.flow, self.authors)

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        return {
            "handoff_tools": values["handoff_tools"].replace(",", " ").split(),
            "ai_authors": [author.pk for author in values["ai_authors"]],
            "others": [author.pk for author in self.authors if author.pk <= (values["newest_shown"] or 0)],
        }


SPEAKERS = {
    "customer": _("The customer"),
    "agent": _("The AI agent"),
    "teammate": _("A teammate"),
    "note": _("An internal note"),
    "activity": _("An activity, not a message"),
    "unknown": _("Decide later"),
}
VISIBILITIES = {"note": _("An internal note"), "public": _("A public message")}
# Few tables have these, so their pickers are folded away until one is in use.
RARE_COLUMNS = ("message_type", "order", "question", "answer", "message_id", "reply_to")
SCALES: dict[str, Any] = {
    "": _("Tell from the ratings"),
    **{scale: f"{low}–{high}" for scale, (low, high) in ENDS.items()},
    "thumbs": _("Thumbs: −1 and 1"),
}
DATE_ORDERS = {"": _("Tell from the column"), "dmy": _("Day first: 31/12"), "mdy": _("Month first: 12/31")}


def answers_in(posted: QueryDict) -> ImportAnswers:
    """Reads the preview form's choices. The pickers offer only valid ones, so invalid data counts as none."""
    given = {
        "columns": {column: posted[column] for column in COLUMN_LABELS if column in posted},
        "roles": _picked(posted.getlist("word"), posted.getlist("speaker")),
        "visibility": _picked(posted.getlist("mark"), posted.getlist("visibility")),
        "date_order": posted.get("date_order") or None,
        "rating_scale": posted.get("rating_scale") or None,
        "ignored_columns": [name for name in posted.getlist("field_column") if name not in posted.getlist("kept")],
        "replace": "replace" in posted,
    }
    try:
        return ImportAnswers.model_validate(given)
    except ValidationError:
        return ImportAnswers()


def _picked(labels: list[str], choices: list[str]) -> dict[str, str | None]:
    return {label: choice or None for label, choice in zip(labels, choices, strict=False)}


class MappingForm(forms.Form):
    """The column pickers of a preview. It is never bound: `answers_in` reads what is posted."""

    def __init__(self, preview: ImportPreview, answers: ImportAnswers) -> None:
        initial: dict[Any, Any] = {"date_order": answers.date_order}
        super().__init__(initial=initial | preview.columns, label_suffix="")
        for column, label in COLUMN_LABELS.items():
            self.fields[column] = forms.ChoiceField(label=str(label), required=False)
            set_name_choices(self, column, filter(None, preview.headings), _("No column"))
        if "time" in preview.columns:
            self.fields["date_order"] = forms.ChoiceField(label=_("Dates"), required=False, choices=DATE_ORDERS)
        self.is_labels_only = preview.is_labels_only

    def layout(self) -> str:
        if self.is_labels_only:
            return gettext("Each row is read as the rating or tags of a conversation that is in the inbox already.")
        if "question" in self.initial:
            return gettext("Each row is read as a question and its answer.")
        if "reply_to" in self.initial and "conversation_id" not in self.initial:
            return gettext("Each row is read as one message. A message and the replies to it make one conversation.")
        return gettext("Each row is read as one message. Rows with the same conversation id make one conversation.")

    def usual_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in (*RARE_COLUMNS, *LABEL_COLUMNS)]

    def label_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in LABEL_COLUMNS]

    def rare_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in RARE_COLUMNS]

    def uses_rare_fields(self) -> bool:
        return any(field.value() for field in self.rare_fields())


DATES = "dates"


class SamplingFields(PydanticForm):
    sizes = (10, 20, 50, 100)
    shown_when = {"from_date": f"window_days={DATES}", "to_date": f"window_days={DATES}"}

    conversations = NumberField(
        label=_("Most conversations"),
        whole=True,
        initial=DEFAULT_CONVERSATIONS,
        help_text=_("Any number from 1 to 1,000."),
    )
    window_days = forms.ChoiceField(
        label=_("Window"), initial=DEFAULT_WINDOW, choices=[*WINDOWS.items(), (DATES, _("Between two dates…"))]
    )
    from_date = day_field(_("First day"))
    to_date = day_field(_("Last day"))

    def start_sampling(self, sampling: Sampling | None) -> None:
        if sampling:
            self.initial.update(dict(sampling), window_days=sampling.days or DATES)

    def sampling(self, values: dict[str, Any]) -> Sampling:
        window = ["from_date", "to_date"] if values["window_days"] == DATES else ["window_days"]
        if not values[window[0]]:
            raise UserErrorAt(window[:1], BOTH_DATES)
        return Sampling(conversations=values["conversations"], **{name: values[name] for name in window})

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        self.check_fields(Sampling, values, "conversations")
        with self.checking():
            self.sampling(ValidValues(values, conversations=DEFAULT_CONVERSATIONS))


REPLY_MOVED = _("Someone changed or deleted this while you were editing. Save again to keep your version instead.")


def _also_hide_field() -> forms.CharField:
    return forms.CharField(
        label=_("Also hide"),
        required=False,
        max_length=5000,
        widget=text_area(1),
        help_text=_("Anything personal that the preview still shows, such as a street. One a line."),
    )


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class MaskFurtherForm(PydanticForm):
    """Lists more text to hide. It applies to the replay as stored at that moment, so it overwrites no edit."""

    also_hide = _also_hide_field()

    def build(self, values: dict[str, Any]) -> list[str]:
        return _lines(values["also_hide"])


def _should_field() -> forms.CharField:
    return forms.CharField(
        label=_("What should the reply have done?"),
        required=False,
        max_length=5000,
        widget=text_area(2, _("Says that the order is too old for a refund, and offers store credit.")),
        help_text=_("This becomes the check. Without one, the replay is marked “Needs a check”."),
    )


class SeveralReplaysForm(PydanticForm):
    reply = forms.ChoiceField(
        label=_("Which reply to replay"),
        choices={"last": _("The AI agent's last reply"), "first": _("The AI agent's first reply")},
    )
    should = _should_field()

    def build(self, values: dict[str, Any]) -> tuple[str, str]:
        return values["reply"], values["should"]


class ReplayForm(PydanticForm):
    # The fingerprint of the reply that the page was opened on.
    seen = forms.CharField(widget=forms.HiddenInput, required=False)
    should = _should_field()
    also_hide = _also_hide_field()

    def __init__(self, data: Any, reply: TranscriptEntry) -> None:
        self.reply = fingerprint(reply.brief())
        super().__init__(None if data is None else data.copy(), initial={"seen": self.reply})

    def check_same_reply(self) -> None:
        """Adds an error if an import has put another reply at this position since the page was opened."""
        if self.cleaned_data["seen"] != self.reply:
            self.data["seen"] = self.reply  # type: ignore[index]
            self.add_error(None, REPLY_MOVED)

    def build(self, values: dict[str, Any]) -> tuple[str, list[str]]:
        return values["should"], _lines(values["also_hide"])
