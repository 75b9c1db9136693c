"""Creates, sends, accepts and revokes invitations to a workspace."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext_lazy as _

from evalsite.accounts import mail
from evalsite.accounts.models import Invitation
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import stored
from evalsite.workspaces.access import Actor, Level, has_access, require_access
from evalsite.workspaces.actions import ROLES
from evalsite.workspaces.audit import Kind, audit
from evalsite.workspaces.models import Membership, User, Workspace

DAYS_VALID = 7
NO_LONGER_VALID = _("This invitation has been used or withdrawn, or has expired. Ask for a new one.")


@transaction.atomic
def invite(actor: User, workspace: Workspace, email: str, is_admin: bool) -> tuple[Invitation, str]:
    """Creates an invitation, replacing any to the same address. Returns it with its token, which is not stored."""
    require_access(actor, Level.EDIT, workspace)
    workspace.invitations.filter(Q(expires_at__lt=timezone.now()) | Q(email__iexact=email) & ~Q(email="")).delete()
    token = secrets.token_urlsafe(32)
    invitation = workspace.invitations.create(
        email=email,
        is_admin=is_admin,
        token_hash=fingerprint(token),
        invited_by=actor,
        expires_at=timezone.now() + timedelta(days=DAYS_VALID),
    )
    who = email or stored("audit.invitee_by_link", "someone, by a link,")
    text = stored("audit.invited", "Invited %(who)s as: %(role)s.", who=who, role=ROLES[is_admin])
    audit(actor, workspace, Kind.MEMBERS, text)
    return invitation, token


def send_invitation(invitation: Invitation, link: str) -> bool:
    workspace = invitation.workspace.name
    with translation.override(invitation.workspace.language):
        body = _(
            "%(person)s has invited you to the workspace “%(workspace)s” in Evalsite.\n\n%(link)s\n\n"
            "The link works once, for %(days)s days."
        ) % {"person": str(invitation.invited_by), "workspace": workspace, "link": link, "days": DAYS_VALID}
        subject = _("Join “%(workspace)s” in Evalsite") % {"workspace": workspace}
    return bool(invitation.email) and mail.send(invitation.email, subject, body)


def pending() -> QuerySet[Invitation]:
    """The invitations that have not expired, and whose sender is still an active admin or superuser."""
    is_admin = Membership.objects.filter(workspace=OuterRef("workspace"), user=OuterRef("invited_by"), is_admin=True)
    may_invite = Q(Exists(is_admin)) | Q(invited_by__is_superuser=True)
    return Invitation.objects.filter(may_invite, invited_by__is_active=True, expires_at__gt=timezone.now())


def find(token: str) -> Invitation | None:
    return pending().filter(token_hash=fingerprint(token)).select_related("workspace").first()


def is_for_someone_else(user: User, invitation: Invitation) -> bool:
    """Whether the user is in the workspace already, and so is most likely looking at a colleague's link."""
    if invitation.email and invitation.email.casefold() == user.email.casefold():
        return False
    # A link with no address may be meant to make a member an admin.
    level = Level.EDIT if invitation.is_admin and not invitation.email else Level.READ
    return has_access(user, level, invitation.workspace)


@transaction.atomic
def accept(user: User, invitation: Invitation) -> None:
    """Makes the user a member, and deletes the invitation. An existing admin stays an admin."""
    if not pending().filter(pk=invitation.pk).delete()[0]:
        raise UserError(NO_LONGER_VALID)
    membership, _is_new = invitation.workspace.memberships.get_or_create(user=user)
    membership.is_admin |= invitation.is_admin
    membership.save()
    sender, role = invitation.invited_by.display_name, ROLES[membership.is_admin]
    text = stored("audit.joined", "Joined as: %(role)s. Invited by %(person)s.", role=role, person=sender)
    audit(user, invitation.workspace, Kind.MEMBERS, text)


@transaction.atomic
def revoke(actor: Actor, invitation: Invitation) -> None:
    require_access(actor, Level.EDIT, invitation)
    who = invitation.email or stored("audit.anyone_with_link", "Anyone with the link")
    text = stored("audit.invitation_withdrawn", "Withdrew an invitation: %(who)s.", who=who)
    audit(actor, invitation.workspace, Kind.MEMBERS, text)
    invitation.delete()
