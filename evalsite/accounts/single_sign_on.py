"""Single sign-on by OpenID Connect, through django-allauth. Only people with an account or an invitation get in."""

import logging
from typing import Any
from urllib.parse import quote

import requests
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.accounts import invitations
from evalsite.accounts.models import Invitation
from evalsite.core.http.addresses import origin_of
from evalsite.core.text import one_line, printable
from evalsite.workspaces.models import User

logger = logging.getLogger(__name__)

CLIENT_ERRORS = ("invalid_client", "unauthorized_client", "invalid_request")
MAX_LOGGED_LENGTH = 1000


class OidcAdapter(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_access_token_data(
        self, request: HttpRequest, app: Any, client: Any, pkce_code_verifier: str | None = None
    ) -> dict[str, Any]:
        """Exchanges the code for tokens. If the provider refuses the client, the secret is sent the other way.

        Discovery lists the ways that the provider knows, but not the one that this client is registered for.
        """
        grant = {
            "grant_type": "authorization_code",
            "code": request.GET["code"],
            "redirect_uri": client.callback_url,
            "code_verifier": pkce_code_verifier,
        }
        refusals = []
        for basic in self._credentials_to_try(app):
            method = "client_secret_basic" if basic else "client_secret_post"
            in_body = {} if basic else {"client_id": app.client_id, "client_secret": app.secret or None}
            with get_adapter().get_requests_session() as session:
                response = session.post(self.access_token_url, grant | in_body, auth=basic)
            answer = _json_object(response)
            if response.ok and answer.get("access_token"):
                self.did_fetch_access_token = True
                return answer
            # Only these two fields are quoted: the rest of the answer may hold a token.
            words = " ".join(str(answer[key]) for key in ("error", "error_description") if answer.get(key))
            refusals.append(f"with {method}, status {response.status_code} and {words or 'no access token'}")
            # After any other refusal the code may be spent, and using it again can revoke the person's grant.
            if response.status_code != 401 and answer.get("error") not in CLIENT_ERRORS:
                break
        raise OAuth2Error(f"The token endpoint answered, {'; and '.join(dict.fromkeys(refusals))}")

    def _credentials_to_try(self, app: Any) -> list[tuple[bytes, bytes] | None]:
        """Pairs for HTTP Basic, and None for sending the secret in the body. The likeliest comes first."""
        if not app.secret:
            return [None]
        # RFC 6749, section 2.3.1, has both halves URL-encoded, but not every provider decodes them.
        encoded = (quote(app.client_id, safe="").encode(), quote(app.secret, safe="").encode())
        pairs = dict.fromkeys([encoded, (app.client_id.encode(), app.secret.encode())])
        return [*pairs, None] if self.basic_auth else [None, *pairs]


def log_failure(request: HttpRequest, cause: str) -> None:
    """Logs the cause on one line, without the client's secret or the code, which a provider's words may repeat."""
    secret = settings.OIDC["secret"] if settings.OIDC else ""
    for hidden in filter(None, [secret, quote(secret, safe=""), request.GET.get("code")]):
        cause = cause.replace(hidden, "[hidden]")
    logger.warning("Single sign-on failed. %s", printable(one_line(cause, MAX_LOGGED_LENGTH)))


def describe_error(error: BaseException) -> str:
    """The error with its direct cause: allauth's "Invalid id_token" does not say which claim was wrong."""
    return ": ".join(f"{type(each).__name__}: {each}" for each in (error, error.__cause__) if each)


def describe_callback(request: HttpRequest, *, has_state: bool) -> str:
    """Why the browser's return from the provider was refused before any request was made."""
    if error := request.GET.get("error"):
        return f"The provider answered {error} {request.GET.get('error_description', '')}"
    if not has_state:
        return (
            "The state is unknown. The sign-in took too long, the browser lost its cookie, "
            "or it began on another host name than the redirect address has."
        )
    return "The provider sent no code."


def _json_object(response: requests.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


# Installed as an app, the provider would load `requests` in every process.
registry.register(OpenIDConnectProvider)

PROVIDER_ID = "oidc"
INVITATION_IN_SESSION = "invitation"


def allow_provider_redirect(response: HttpResponse) -> HttpResponse:
    """Relaxes the CSP's form-action, since the provider's sign-in page can be on any HTTPS host."""
    if settings.OIDC:
        allowed = f"form-action 'self' https: {origin_of(settings.OIDC['settings']['server_url'])}"
        response["Content-Security-Policy"] = settings.CONTENT_POLICY.replace("form-action 'self'", allowed)
    return response


def reject_sign_in(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("account" if request.user.is_authenticated else "login")


def sign_in_failed(request: HttpRequest, cause: str) -> HttpResponse:
    """Logs the cause, and redirects the user with a general error message."""
    log_failure(request, cause)
    reason = _("Signing in through %(provider)s did not succeed. If it fails again, the server's log says why.")
    return reject_sign_in(request, reason % {"provider": (settings.OIDC or {}).get("name")})


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def respond_user_inactive(self, request: HttpRequest, user: Any) -> HttpResponse:
        return reject_sign_in(request, _("This account is switched off. Ask whoever runs this server."))

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        if "logged_" not in message_template:
            super().add_message(request, level, message_template, *args, **kwargs)


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, request: HttpRequest, provider: str | None = None, client_id: str | None = None) -> list[Any]:
        return [SocialApp(provider="openid_connect", provider_id=PROVIDER_ID, **settings.OIDC)] if settings.OIDC else []

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Rejects a new user who has no invitation. Existing accounts with the same e-mail address are ignored."""
        if sociallogin.is_existing or sociallogin.state.get("process") == "connect":
            return
        sociallogin.invitations = _invitations_for(request, sociallogin)
        # allauth would check them against its EmailAddress table, which Evalsite does not maintain.
        sociallogin.email_addresses = []
        if not sociallogin.invitations:
            reason = _(
                "No account here is connected to this sign-in. If you have one, sign in with its password, then "
                "connect it under Account. If not, ask a workspace admin for an invitation, and open its link."
            )
            raise ImmediateHttpResponse(reject_sign_in(request, reason))

    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> Any:
        found = sociallogin.invitations
        user = super().save_user(request, sociallogin, form)
        for invitation in found:
            invitations.accept(user, invitation)
        if user.email and User.objects.filter(email__iexact=user.email).exclude(pk=user.pk).exists():
            notice = _(
                "This is a new account. Another one here gives the same e-mail address. "
                "If that one is yours too, tell whoever runs this server."
            )
            messages.warning(request, notice)
        if request.session.pop(INVITATION_IN_SESSION, None) and found:
            sociallogin.state["next"] = found[0].workspace.get_absolute_url()
        return user

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("account")

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        exception, has_state = details["exception"], "state" in (details["extra_context"] or {})
        cause = describe_error(exception) if exception else describe_callback(request, has_state=has_state)
        raise ImmediateHttpResponse(sign_in_failed(request, cause))


def _invitations_for(request: HttpRequest, sociallogin: Any) -> list[Invitation]:
    """The invitation whose link the user opened, and any sent to an address that the provider has verified."""
    opened = invitations.find(request.session.get(INVITATION_IN_SESSION, ""))
    verified = [address.email for address in sociallogin.email_addresses if address.verified]
    addressed = [item for email in verified for item in invitations.pending().filter(email__iexact=email)]
    return list(dict.fromkeys(filter(None, [opened, *addressed])))
