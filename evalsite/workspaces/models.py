"""Users, workspaces, memberships, groups, in-app notifications and the audit log."""

import uuid
from typing import Any
from zoneinfo import ZoneInfo

from django.contrib.auth.models import AbstractUser, Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.db.models import Q
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import AppendOnly, PydanticField
from evalsite.core.regions import time_zones
from evalsite.core.stored_messages import StoredMessage
from evalsite.core.translation import DEFAULT_LANGUAGE, LANGUAGES
from evalsite.jobs.deleted_rows import NotDeleted
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.signals import account_deactivated, password_reset
from evalsite.workspaces.unique_names import NamedModel


class User(AbstractUser):
    # Empty means the browser's language.
    language = models.CharField(_("language"), max_length=10, blank=True, choices=LANGUAGES)

    def __str__(self) -> str:
        return self.display_name

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Saves the user, and announces a new password or a deactivation, whichever page or command made it."""
        # Django saves single fields at sign-in: the time, and the same password under a stronger hash.
        if self._state.adding or set(kwargs.get("update_fields") or ()) in ({"last_login"}, {"password"}):
            super().save(*args, **kwargs)
            return
        with transaction.atomic():
            before = User.objects.select_for_update(no_key=True).get(pk=self.pk)
            super().save(*args, **kwargs)
            after = User.objects.get(pk=self.pk)
            if after.password != before.password:
                password_reset.send(User, user=self, had_password=before.has_usable_password())
            if before.is_active and not after.is_active:
                account_deactivated.send(User, user=self)

    @property
    def display_name(self) -> str:
        """The name with the username, which is how people are shown everywhere, since two may share a name."""
        return f"{self.get_full_name()} ({self.username})" if self.get_full_name() else self.username

    @cached_property
    def may_use_admin(self) -> bool:
        return self.is_active and (
            self.is_staff or self.is_superuser or self.memberships.filter(is_admin=True).exists()
        )


class Workspace(NamedModel):
    time_zone = models.CharField(
        _("time zone"),
        max_length=64,
        default="UTC",
        choices=time_zones,
        help_text=_("Days and the quota's months begin at midnight here."),
    )
    language = models.CharField(
        _("language"),
        max_length=10,
        default=DEFAULT_LANGUAGE,
        choices=LANGUAGES,
        help_text=_("For the judge's reasons, invitations and notifications. Each person chooses that of the pages."),
    )
    reported_volume = models.PositiveIntegerField(_("conversations last month"), null=True, editable=False)
    simulation_limit = models.PositiveIntegerField(
        _("most simulations in an evaluation"), default=50, validators=[MinValueValidator(1), MaxValueValidator(10_000)]
    )
    retention_days = models.PositiveIntegerField(
        _("erase real conversations after this many days"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text=_("Counted from the last message. Erasing cannot be undone. Leave it empty to keep them."),
    )
    masks_real_text = models.BooleanField(
        _("mask real conversations before any model sees them"),
        default=True,
        help_text=_("Names, addresses, birth dates, and phone, card, bank and ID numbers get stand-ins."),
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    objects = NotDeleted["Workspace"]()

    class Meta:
        verbose_name = _("workspace")
        verbose_name_plural = _("workspaces")
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["name_hash"], name="workspace_name")]

    def get_absolute_url(self) -> str:
        return reverse("workspace", args=[self.pk])

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def notify_admins(self, text: StoredMessage, link: str) -> None:
        for membership in self.memberships.filter(is_admin=True):
            Notification.objects.create(user_id=membership.user_id, text=text, link=link)

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(pk__in=workspaces_of(user) if level is Level.READ else workspaces_of(user, is_admin=True))


def for_workspace_members(user: User, level: Level) -> Q:
    """The `permission_filter` of rows that a workspace's members read and its admins edit."""
    return Q(workspace__in=accessible(Workspace, user, level))


def for_workspace_admins(user: User, level: Level) -> Q:
    return for_workspace_members(user, Level.EDIT)


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships", verbose_name=_("workspace"))
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships", verbose_name=_("user"))
    is_admin = models.BooleanField(_("admin"), default=False, help_text=_("Admins edit everything in the workspace."))
    uses_operator = models.BooleanField(_("may use the Operator"), default=False, help_text=_("Admins always may."))

    class Meta:
        verbose_name = _("membership")
        verbose_name_plural = _("memberships")
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user} · {self.workspace}"

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        """Also removes the member's shares and group memberships, so that rejoining restores no access."""
        from evalsite.workspaces.grants import revoke_all

        revoke_all(self.user, self.workspace)
        return super().delete(*args, **kwargs)

    permission_filter = staticmethod(for_workspace_members)


def workspaces_of(user: User, **conditions: bool) -> Any:
    """A subquery of the ids of the user's workspaces. `conditions` filter the membership."""
    return Membership.objects.filter(user_id=user.pk, **conditions).values("workspace_id")


class MemberGroup(Group):
    """A group within a workspace. It extends Django's Group for django-guardian, whose `name` is unique server-wide."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="groups", verbose_name=_("workspace"))
    title = models.CharField(_("name"), max_length=150)

    class Meta:
        verbose_name = _("group")
        verbose_name_plural = _("groups")
        ordering = ["title"]
        constraints = [models.UniqueConstraint(fields=["workspace", "title"], name="group_title")]

    def __str__(self) -> str:
        return self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.name = self.name or uuid.uuid4().hex
        super().save(*args, **kwargs)

    permission_filter = staticmethod(for_workspace_members)


class Notification(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="notifications", verbose_name=_("user"))
    text = PydanticField[StoredMessage](StoredMessage, verbose_name=_("text"))
    link = models.CharField(_("link"), max_length=200)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    is_read = models.BooleanField(_("read"), default=False)

    class Meta:
        verbose_name = _("notification")
        verbose_name_plural = _("notifications")
        ordering = ["-pk"]

    def __str__(self) -> str:
        return str(self.text)

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(user=user)


class AuditEntry(AppendOnly):
    """One line of the audit log. It stores names as text, so that it stays readable after a deletion."""

    class Kind(models.TextChoices):
        SHARING = "sharing", _("Sharing")
        MEMBERS = "members", _("Members")
        DELETION = "deletion", _("Deletion")
        ERASURE = "erasure", _("Erasure")
        EXPORT = "export", _("Exports")
        CREDENTIALS = "credentials", _("Credentials")
        QUOTA = "quota", _("Quota")
        SETTINGS = "settings", _("Settings")

    workspace = models.ForeignKey(
        Workspace, models.SET_NULL, null=True, related_name="audit_log", verbose_name=_("workspace")
    )
    at = models.DateTimeField(_("time"), auto_now_add=True)
    # Empty for a command or a schedule.
    actor = models.TextField(_("who"), blank=True)
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    text = PydanticField[StoredMessage](StoredMessage, verbose_name=_("what"))

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        ordering = ["-pk"]

    def __str__(self) -> str:
        return str(self.text)

    permission_filter = staticmethod(for_workspace_admins)
