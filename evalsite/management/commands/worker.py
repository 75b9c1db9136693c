from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from evalsite.llm.config import NO_PROVIDER
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.management import base
from evalsite.processes.shared_keys import require_shared_keys
from evalsite.processes.supervisor import run_until_stopped


class Command(base.Command):
    migrates = True

    def handle(self, *args: Any, **options: Any) -> None:
        require_shared_keys()
        if settings.MODEL_PROVIDER is None and not WorkspaceProvider.objects.exists():
            self.stderr.write(str(NO_PROVIDER))
        self.stdout.write(_("Waiting for runs. Press Ctrl-C to stop."))
        self.stdout.flush()
        run_until_stopped(with_workers=True)
