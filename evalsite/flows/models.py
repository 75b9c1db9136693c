"""A flow, with its draft, snapshots, keys, connection evidence, “Try it” chats and sandbox teardowns."""

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.frozen_models import Values
from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.config_field import FlowConfigField
from evalsite.flows.protocols.shared.client import AgentSession
from evalsite.flows.sandbox.config import Sandbox
from evalsite.flows.tools.state import ToolState
from evalsite.flows.transcript import Transcript
from evalsite.jobs.deleted_rows import NotDeleted
from evalsite.jobs.models import LeasedModel
from evalsite.knowledge.search.method import SearchMethod
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.grants import GroupGrant, UserGrant, sharing_filter
from evalsite.workspaces.models import User, Workspace
from evalsite.workspaces.unique_names import NamedModel


class Flow(NamedModel):
    name_scope = "workspace"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="flows", verbose_name=_("workspace"))
    published = models.ForeignKey(
        "Snapshot", models.SET_NULL, null=True, editable=False, related_name="+", verbose_name=_("baseline")
    )
    requires_release_check = models.BooleanField(
        _("a new baseline takes a release check"), default=False, editable=False
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    objects = NotDeleted["Flow"]()

    class Meta:
        verbose_name = _("flow")
        verbose_name_plural = _("flows")
        ordering = ["name"]
        permissions = [("review_flow", "Can review flow")]
        constraints = [models.UniqueConstraint(fields=["workspace", "name_hash"], name="flow_name")]

    def get_absolute_url(self) -> str:
        return reverse("flow", args=[self.pk])

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return sharing_filter(Flow, user, level)


class FlowUserGrant(UserGrant):
    content_object = models.ForeignKey(Flow, models.CASCADE, verbose_name=_("flow"))

    class Meta(UserGrant.Meta):
        verbose_name = _("flow shared with a member")
        verbose_name_plural = _("flows shared with members")


class FlowGroupGrant(GroupGrant):
    content_object = models.ForeignKey(Flow, models.CASCADE, verbose_name=_("flow"))

    class Meta(GroupGrant.Meta):
        verbose_name = _("flow shared with a group")
        verbose_name_plural = _("flows shared with groups")


class PartOfFlow(models.Model):
    class Meta:
        abstract = True

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(flow__in=accessible(Flow, user, level))


class Draft(PartOfFlow):
    """A flow's editable content. It has its own table so that listing flows does not load their records."""

    flow = models.OneToOneField(Flow, models.CASCADE, related_name="draft", verbose_name=_("flow"))
    config = FlowConfigField(verbose_name=_("content"))
    # The argument names of each tool that an external agent called in a test message or a “Try it” chat.
    tried_tools = PydanticField[dict[str, list[str]] | None](dict[str, list[str]], null=True, editable=False)
    updated_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        verbose_name = _("draft")
        verbose_name_plural = _("drafts")

    def __str__(self) -> str:
        return str(self.flow)


class Snapshot(PartOfFlow):
    """A frozen copy of a flow's content. Runs refer to one, and it never changes."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="snapshots", verbose_name=_("flow"))
    number = models.PositiveIntegerField(_("number"))
    fingerprint = models.CharField(_("content hash"), max_length=64)
    config = FlowConfigField(verbose_name=_("content"))
    # Null for a search by keyword. It is not in the hash, so two snapshots may differ in this alone.
    search = PydanticField[SearchMethod | None](SearchMethod, null=True, editable=False, verbose_name=_("search"))
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("made by"))
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    published_at = models.DateTimeField(_("last set as baseline"), null=True)
    # False while only variants have had this content, such as an experiment's. Lists and menus leave it out.
    is_listed = models.BooleanField(default=True, db_default=True, editable=False)

    class Meta:
        verbose_name = _("snapshot")
        verbose_name_plural = _("snapshots")
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["flow", "number"], name="snapshot_number")]
        indexes = [models.Index(fields=["flow", "fingerprint"], name="snapshots_by_content")]

    def __str__(self) -> str:
        return gettext("Snapshot %(number)s") % {"number": self.number}

    def get_absolute_url(self) -> str:
        return reverse("snapshot", args=[self.pk])


class Credential(PartOfFlow):
    """An external agent's or a connector's key, encrypted, with the one origin that may receive it."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    origin = models.TextField(_("sent only to"))
    # Two endpoints may share an origin and differ only in their key, as Dify's apps do.
    endpoint = models.TextField(_("endpoint"), default="", blank=True)
    encrypted_key = models.TextField(editable=False)
    updated_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        verbose_name = _("credential")
        verbose_name_plural = _("credentials")
        constraints = [models.UniqueConstraint(fields=["flow", "origin", "endpoint"], name="one_key_for_an_endpoint")]

    def __str__(self) -> str:
        return self.origin


class ConnectionEvidence(PartOfFlow):
    """Records that the flow's external agent was seen to report something by one setting of its connection."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    setting = models.CharField(_("setting"), max_length=20)
    # A hash of the address and the setting's value, so that a change to either needs new evidence.
    key = models.CharField(_("content hash"), max_length=64)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        verbose_name = _("connection evidence")
        verbose_name_plural = _("connection evidence")
        constraints = [models.UniqueConstraint(fields=["flow", "key"], name="one_proof")]

    def __str__(self) -> str:
        return self.setting


class Chat(models.Model):
    """One editor's "Try it" conversation with a flow's draft."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    user = models.ForeignKey(User, models.CASCADE, related_name="+", verbose_name=_("user"))
    attributes = PydanticField[Values](Values, default=dict, verbose_name=_("customer attributes"))
    transcript = PydanticField[Transcript](Transcript, default=list, verbose_name=_("transcript"))
    session = PydanticField[AgentSession | None](
        AgentSession, null=True, verbose_name=_("session at the external agent")
    )
    tool_state = PydanticField[ToolState | None](ToolState, null=True, verbose_name=_("changes to the records"))
    # Empty until the first message.
    case_id = models.CharField(_("case id"), max_length=32, blank=True, default="")
    # The sandbox in which that id was set up.
    sandbox = PydanticField[Sandbox | None](Sandbox, null=True, verbose_name=_("sandbox"))
    updated_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        verbose_name = _("“Try it” chat")
        verbose_name_plural = _("“Try it” chats")
        constraints = [models.UniqueConstraint(fields=["flow", "user"], name="one_chat")]

    def __str__(self) -> str:
        return f"{self.user} · {self.flow}"

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(user=user, flow__in=accessible(Flow, user, level))


class Teardown(LeasedModel):
    """A case whose data is still to be deleted from a sandbox. Whoever plays the case holds the lease meanwhile.

    It copies the address and the key, so that it outlives its run and its flow.
    """

    case_id = models.CharField(_("case id"), max_length=32, unique=True)
    flow = models.ForeignKey(Flow, models.SET_NULL, null=True, related_name="+", verbose_name=_("flow"))
    # Null outside a run. It is no foreign key, since runs are in a higher layer.
    run_id = models.BigIntegerField(null=True, db_index=True, editable=False)
    sandbox = PydanticField[Sandbox](Sandbox, verbose_name=_("sandbox"))
    encrypted_key = models.TextField(blank=True, editable=False)
    tries = models.PositiveSmallIntegerField(_("attempts"), default=0)
    problem = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("error"))
    # Null once it has been given up.
    next_at = models.DateTimeField(_("next attempt"), null=True, db_index=True)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    queue, task = "cleanup", "evalsite.flows.tasks.tear_down"

    def __str__(self) -> str:
        return self.case_id

    @classmethod
    def pending(cls) -> Q:
        # Deleting a flow ends its “Try it” chats, whose teardowns would otherwise wait until they are idle.
        chat_of_deleted_flow = Q(flow=None, run_id=None, tries=0)
        return Q(next_at__lte=timezone.now()) | chat_of_deleted_flow

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(flow__in=accessible(Flow, user, level))
