"""The pages for signing in, signing up, the user's own account, and passwords."""

from typing import Any

import requests
from allauth.socialaccount.models import SocialAccount
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordResetForm
from django.contrib.auth.password_validation import password_validators_help_texts
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import LoginView, PasswordResetConfirmView
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.utils import translation
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.accounts import first_admin, invitations, mail, throttle
from evalsite.accounts.forms import ChangePasswordForm, NewAccountForm, OwnAccountForm, SignInForm
from evalsite.accounts.models import Invitation
from evalsite.accounts.single_sign_on import (
    INVITATION_IN_SESSION,
    PROVIDER_ID,
    OidcAdapter,
    allow_provider_redirect,
    describe_error,
    log_failure,
    reject_sign_in,
    sign_in_failed,
)
from evalsite.core.forms.edit_forms import locked_for_saving
from evalsite.core.forms.pydantic_forms import posted
from evalsite.workspaces.access import get_or_404
from evalsite.workspaces.actions import set_member
from evalsite.workspaces.models import User, Workspace
from evalsite.workspaces.signals import password_changed
from evalsite.workspaces.view_helpers import WebRequest, action_done
from usage.forms import NewWorkspaceForm

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def render_to_response(self, context: dict[str, Any], **options: Any) -> HttpResponse:
        context["lacks_admin"] = first_admin.is_needed()
        return allow_provider_redirect(super().render_to_response(context, **options))


@login_not_required
@require_POST
def oidc_login(request: WebRequest) -> HttpResponse:
    return _call_allauth_view(OAuth2LoginView, request)


@login_not_required
def oidc_callback(request: WebRequest, provider_id: str) -> HttpResponse:
    return _call_allauth_view(OAuth2CallbackView, request)


def _call_allauth_view(view_class: Any, request: WebRequest) -> HttpResponse:
    if not settings.OIDC:
        raise Http404
    try:
        response: HttpResponse = view_class.adapter_view(OidcAdapter(request, PROVIDER_ID))(request)
    except KeyError as missing:
        return sign_in_failed(request, f"The provider's discovery document or its answer has no {missing}.")
    except requests.RequestException as error:
        log_failure(request, f"The discovery document could not be read. {describe_error(error)}")
        reason = _("%(provider)s could not be reached. Try again, or ask whoever runs this server.")
        return reject_sign_in(request, reason % {"provider": settings.OIDC["name"]})
    return response


@login_not_required
def make_first_admin(request: WebRequest, token: str) -> HttpResponse:
    if not first_admin.is_valid_token(token):
        reason = _(
            "This link has been used, or is over a day old. While there is no admin, each start prints a new one."
        )
        return render(request, "accounts/dead_link.html", {"reason": reason}, status=404)
    # `evalsite load` may have created a workspace already.
    existing = list(Workspace.objects.all())
    form, workspace_form = NewAccountForm(posted(request)), None if existing else NewWorkspaceForm(posted(request))
    if form.is_valid() and (workspace_form is None or workspace_form.is_valid()):
        admin = form.save(commit=False)
        with transaction.atomic():
            if not first_admin.is_needed():
                return redirect(request.path)
            admin.is_superuser = True
            admin.save()
            if workspace_form:
                workspace_form.create_workspace(admin)
            for workspace in existing:
                set_member(admin, workspace, admin, is_admin=True)
        login(request, admin, PASSWORD_BACKEND)
        return action_done(request, _("Welcome. You are this server's admin."), "home")
    return render(request, "accounts/first_admin.html", {"form": form, "workspace_form": workspace_form})


@login_not_required
def open_invitation(request: WebRequest, token: str) -> HttpResponse:
    invitation = invitations.find(token)
    if invitation is None:
        return render(request, "accounts/dead_link.html", {"reason": invitations.NO_LONGER_VALID}, status=404)
    is_new = not request.user.is_authenticated
    if not is_new and invitations.is_for_someone_else(request.user, invitation):
        return render(request, "accounts/invitation.html", {"invitation": invitation, "is_for_someone_else": True})
    form = NewAccountForm(posted(request), initial={"email": invitation.email}) if is_new else None
    if request.method == "POST" and (form is None or form.is_valid()):
        # The password is hashed first, since a transaction holds SQLite's one write lock.
        user = form.save(commit=False) if form else request.user
        with transaction.atomic():
            if form:
                user.save()
            invitations.accept(user, invitation)
        if form:
            login(request, user, PASSWORD_BACKEND)
        notice = _("Welcome to “%(name)s”.") % {"name": invitation.workspace.name}
        return action_done(request, notice, invitation.workspace)
    if is_new:
        request.session[INVITATION_IN_SESSION] = token
    context = {"invitation": invitation, "form": form, "next": request.path}
    return allow_provider_redirect(render(request, "accounts/invitation.html", context))


@require_POST
def withdraw_invitation(request: WebRequest, pk: int) -> HttpResponse:
    invitation = get_or_404(Invitation, request.user, pk)
    invitations.revoke(request.user, invitation)
    return action_done(request, _("The invitation is withdrawn."), reverse("members", args=[invitation.workspace_id]))


def account(request: WebRequest) -> HttpResponse:
    own = User.objects.filter(pk=request.user.pk)
    with locked_for_saving(request, own):
        form = OwnAccountForm(posted(request), instance=own.get())
        if form.is_valid():
            # Only these fields, so that a password reset or a deactivation made meanwhile is not undone.
            form.instance.save(update_fields=form.Meta.fields)
            with translation.override(form.instance.language or translation.get_language_from_request(request)):
                return action_done(request, _("Your details are saved."), "account")
    context = {"form": form, "is_connected": SocialAccount.objects.filter(user=request.user).exists(), "nav": "account"}
    return allow_provider_redirect(render(request, "accounts/account.html", context))


def change_password(request: WebRequest) -> HttpResponse:
    """Changes the password and ends other sessions. API tokens are revoked unless the user keeps them."""
    form = _with_plain_help(ChangePasswordForm(request.user, posted(request)))
    if form.is_valid():
        user = form.save(commit=False)
        with transaction.atomic():
            # An update, since `User.save` would treat the new password as a reset.
            User.objects.filter(pk=user.pk).update(password=user.password)
            password_changed.send(User, user=user, keep_tokens=form.cleaned_data.get("keep_tokens", False))
        update_session_auth_hash(request, user)
        return action_done(request, _("Your password is changed."), "account")
    return render(request, "accounts/password.html", {"form": form, "nav": "account"})


@login_not_required
def ask_for_reset(request: WebRequest) -> HttpResponse:
    """Mails a reset link. The response does not reveal whether an account has the address."""
    form = PasswordResetForm(posted(request))
    form.fields["email"].label = _("E-mail address")
    if not (settings.SENDS_EMAIL and form.is_valid()):
        return render(request, "accounts/ask_for_reset.html", {"form": form, "sends_email": settings.SENDS_EMAIL})
    address = form.cleaned_data["email"]
    if throttle.PASSWORD_RESET.record(request, address):
        for user in form.get_users(address):
            with translation.override(getattr(user, "language", "") or translation.get_language()):
                _send_reset_link(request, user)
    messages.info(request, _("If an account has this address, a link is on its way. It works for an hour."))
    return redirect("login")


def _send_reset_link(request: WebRequest, user: Any) -> None:
    parts = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    values = {"username": user.username, "link": mail.absolute_link(request, reverse("reset_password", args=parts))}
    body = _("Choose a new password for %(username)s here:\n\n%(link)s\n\nIf you did not ask for this, do nothing.")
    mail.send(user.email, _("Reset your Evalsite password"), body % values)


class ResetPassword(PasswordResetConfirmView):
    template_name = "accounts/reset_password.html"
    success_url = reverse_lazy("home")
    post_reset_login = True
    post_reset_login_backend = PASSWORD_BACKEND

    def get_user(self, uidb64: str) -> Any:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def get_form(self, form_class: Any = None) -> Any:
        return _with_plain_help(super().get_form(form_class))


def _with_plain_help(form: Any) -> Any:
    form.fields["new_password1"].help_text = " ".join(password_validators_help_texts())
    return form
