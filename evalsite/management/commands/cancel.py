from argparse import ArgumentParser
from typing import Any

from evalsite.management import base
from evaluations.finish import cancel_run
from evaluations.models import Run
from evaluations.report import headline
from evaluations.results import counts_of
from workspaces.access import SHELL


class Command(base.Command):
    help = "Cancels a run. Its finished cases are kept."

    def add_arguments(self, parser: ArgumentParser) -> None:
        base.add_run_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        run = base.find_run(options)
        cancel_run(SHELL, run)
        self.stdout.write(str(headline(Run.Status.CANCELLED, counts_of(run))))
