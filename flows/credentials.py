"""An external agent's key. It belongs to one origin, and is never shown, logged or dumped."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from flows.config import External
from flows.models import Credential, Flow
from gateway.addresses import origin_of
from gateway.errors import SetupFault
from records.phrases import Refusal
from records.phrases import phrase as _
from workspaces.access import Actor, Level, require


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(settings.ENCRYPTION_KEY.encode()).digest()))


def save_key(actor: Actor, flow: Flow, external: External, key: str) -> None:
    require(actor, Level.EDIT, flow)
    if not key.isascii() or not key.isprintable():
        raise Refusal(_("The key holds a character that no key has. Paste it again."))
    values = {"origin": origin_of(external.url), "encrypted_key": _cipher().encrypt(key.encode()).decode()}
    Credential.objects.update_or_create(flow=flow, defaults=values)


def remove_key(actor: Actor, flow: Flow) -> None:
    require(actor, Level.EDIT, flow)
    Credential.objects.filter(flow=flow).delete()


def key_for(flow_id: int, external: External | None) -> str:
    credential = external and Credential.objects.filter(flow_id=flow_id, origin=origin_of(external.url)).first()
    try:
        return _cipher().decrypt(credential.encrypted_key).decode() if credential else ""
    except InvalidToken:
        raise SetupFault(
            _("The flow's key cannot be read: EVALSITE_ENCRYPTION_KEY differs. Restore it, or enter the key again.")
        ) from None
