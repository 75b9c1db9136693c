from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from evalsite.accounts import first_admin
from evalsite.llm.config import NO_PROVIDER
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.management import base
from evalsite.processes.shared_keys import require_shared_keys
from evalsite.processes.supervisor import run_until_stopped
from evalsite.processes.web import add_port_option, start_web_server


class Command(base.Command):
    migrates = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        add_port_option(parser)
        parser.add_argument("--no-worker", action="store_true", help="leave runs to `evalsite worker`")

    def handle(self, *args: Any, **options: Any) -> None:
        require_shared_keys()
        web = start_web_server(options["host"], options["port"])
        if settings.MODEL_PROVIDER is None and not WorkspaceProvider.objects.exists():
            self.stderr.write(str(NO_PROVIDER))
        self.stdout.write(_("Evalsite is at %(address)s") % {"address": web.address})
        if first_admin.is_needed():
            link = (settings.PUBLIC_URL or web.address.rstrip("/")) + first_admin.new_path()
            self.stdout.write(_("Make the first admin with this link, which works once: %(link)s") % {"link": link})
        self.stdout.flush()
        run_until_stopped(with_workers=not options["no_worker"], web=web)
