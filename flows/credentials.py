"""The keys of a flow's external agent and real connectors. Each belongs to one origin."""

from django.db import transaction

from flows.config import FlowConfig
from flows.models import Credential, Flow
from gateway.addresses import origin_of
from providers.keys import decrypted, encrypted
from records.phrases import phrase as _
from workspaces.access import Actor, Level, require
from workspaces.audit import Kind, audit


@transaction.atomic
def save_key(actor: Actor, flow: Flow, url: str, key: str) -> None:
    require(actor, Level.EDIT, flow)
    origin = origin_of(url)
    Credential.objects.update_or_create(flow=flow, origin=origin, defaults={"encrypted_key": encrypted(key)})
    text = _("Saved a key for %(origin)s in the flow “%(flow)s”.", origin=origin, flow=flow.name)
    audit(actor, flow.workspace, Kind.CREDENTIALS, text)


@transaction.atomic
def remove_key(actor: Actor, credential: Credential) -> None:
    require(actor, Level.EDIT, credential)
    flow = credential.flow
    text = _("Removed the key for %(origin)s from the flow “%(flow)s”.", origin=credential.origin, flow=flow.name)
    audit(actor, flow.workspace, Kind.CREDENTIALS, text)
    credential.delete()


def credential_for(flow: Flow, url: str) -> Credential | None:
    return Credential.objects.filter(flow=flow, origin=origin_of(url)).first()


def keys_for(flow_id: int, config: FlowConfig) -> dict[str, str]:
    """By origin, for whatever this config really calls."""
    urls = [config.external.url] if config.external else [endpoint.url for endpoint in config.real_endpoints.values()]
    saved = Credential.objects.filter(flow_id=flow_id, origin__in=[origin_of(url) for url in urls])
    return {credential.origin: decrypted(credential.encrypted_key) for credential in saved}
