import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from evalsite.demo.practice_model.server import PracticeServer
from evalsite.demo.warehouse import start_shop
from evalsite.demo.workspace import READER, USERNAME, demo_password, ensure_demo_workspace
from evalsite.llm.config import PRACTICE_MODEL, ProviderConfig
from evalsite.management import base
from evalsite.processes.supervisor import run_until_stopped
from evalsite.processes.web import add_port_option, start_web_server
from evalsite.workspaces.models import Workspace

ROLE_SETTINGS = ("AGENT_MODEL", "CUSTOMER_MODEL", "JUDGE_MODEL", "WRITER_MODEL", "OPERATOR_MODEL")
PRACTICE_PAUSE = 0.3


class Command(base.Command):
    migrates = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        own_model = {name: getattr(settings, name) for name in ("MODEL_PROVIDER", *ROLE_SETTINGS)}
        practice = PracticeServer()
        # The earlier runs always come from the practice model, so that starting the demo costs nothing.
        _configure({"MODEL_PROVIDER": ProviderConfig(practice.base_url)} | dict.fromkeys(ROLE_SETTINGS, PRACTICE_MODEL))
        own_embeddings = settings.EMBEDDING_MODEL
        _configure({"EMBEDDING_MODEL": PRACTICE_MODEL, "PRACTICE_MODEL_URL": practice.base_url})
        shop = start_shop()
        _configure({"PRIVATE_HOSTS": [*settings.PRIVATE_HOSTS, shop.host], "PRACTICE_SHOP_URL": shop.url})
        os.environ["EVALSITE_PRIVATE_HOSTS"] = ",".join(settings.PRIVATE_HOSTS)
        if self.stderr.isatty() and not Workspace.objects.exists():
            self.stderr.write(_("Building the sample shop. The address and password appear when it is ready."))
        ensure_demo_workspace(shop.url)
        practice.pause = PRACTICE_PAUSE
        # Unless a model is named, the practice model embeds too, so that the demo downloads nothing.
        os.environ["EVALSITE_EMBEDDING_MODEL"] = settings.EMBEDDING_MODEL = own_embeddings or PRACTICE_MODEL
        os.environ["EVALSITE_PRACTICE_MODEL_URL"] = practice.base_url
        if own_model["MODEL_PROVIDER"]:
            _configure(own_model)
            model = _("The model is %(model)s.") % {"model": settings.AGENT_MODEL}
        else:
            # The workers are another process, which reads its settings from the environment.
            os.environ["OPENAI_BASE_URL"] = practice.base_url
            os.environ.update({f"EVALSITE_{name}": PRACTICE_MODEL for name in ROLE_SETTINGS})
            model = _("A rule-based practice model is answering. Set OPENAI_API_KEY or OPENAI_BASE_URL for a real one.")
        web = start_web_server("127.0.0.1", options["port"])
        welcome = _(
            "The Evalsite demo is ready.\n\n"
            "  Address:  %(address)s\n  Username: %(username)s\n  Password: %(password)s\n\n"
            "The user “%(reader)s”, with the same password, may only read.\n"
            "%(model)s\nIts data is in %(folder)s. Press Ctrl-C to stop."
        ) % {
            "address": web.address,
            "username": USERNAME,
            "reader": READER,
            "password": demo_password(),
            "model": model,
            "folder": str(settings.DATA_DIR),
        }
        self.stdout.write(welcome)
        self.stdout.flush()
        run_until_stopped(with_workers=True, web=web)


def _configure(values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(settings, name, value)
