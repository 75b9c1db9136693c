"""The addresses that a config really calls, and the rule that a file may not send a saved key to a new one."""

from urllib.parse import urljoin

from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.http.addresses import origin_of
from evalsite.flows.config import FlowConfig
from evalsite.flows.connection import ExternalConnection
from evalsite.flows.credentials import connectors_endpoint, credential_of_endpoint, credential_of_sandbox
from evalsite.flows.models import Credential


def called_urls(config: FlowConfig) -> set[str]:
    external = config.external
    agent = [url for name in external.endpoint_names for url in _urls_of(external.at(name))] if external else []
    sandbox = config.sandbox.urls.values() if config.sandbox else []
    return {*agent, *(it.url for it in config.real_endpoints.values()), *sandbox}


def require_no_key_to_new_address(flow_id: int, draft: FlowConfig, proposed: FlowConfig) -> None:
    """Refuse content that nobody has accepted yet, if it would send a saved key where the draft does not.

    A key never leaves its origin anyway. But on a shared host, another path may be another team's.
    """
    if new := _key_uses(flow_id, proposed) - _key_uses(flow_id, draft):
        reason = _(
            "The file would send a saved key to %(url)s, where the draft does not send it. "
            "If that is right, add the address to the draft first."
        )
        raise UserError(reason % {"url": min(url for _key, url in new)})


def _key_uses(flow_id: int, config: FlowConfig) -> set[tuple[int, str]]:
    """Each saved key's id, with each address that it would be sent to."""
    saved = {it.origin: it for it in Credential.objects.filter(flow=flow_id, endpoint=connectors_endpoint(config))}
    uses = [(saved.get(origin_of(it.url)), it.url) for it in config.real_endpoints.values()]
    if agent := config.external:
        for name in agent.endpoint_names:
            key = credential_of_endpoint(flow_id, agent, name)
            uses += [(key, url) for url in _urls_of(agent.at(name)) if key and origin_of(url) == key.origin]
    if sandbox := config.sandbox:
        key = credential_of_sandbox(flow_id, sandbox)
        uses += [(key, url) for step, url in sandbox.urls.items() if sandbox.is_sent_the_key(step)]
    return {(key.pk, url) for key, url in uses if key}


def _urls_of(endpoint: ExternalConnection) -> set[str]:
    return {endpoint.url, urljoin(endpoint.url, endpoint.poll_url)}
