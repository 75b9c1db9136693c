import json
from argparse import ArgumentParser
from typing import TYPE_CHECKING, Any

from evalsite.core.text import printable
from evalsite.management import base
from evalsite.operations.remote_topics import RemoteTopics

if TYPE_CHECKING:
    from evalsite.operations.topics import LocalTopics


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        base.add_backend_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        topics = self._topics(options)
        if notice := topics.update().notice:
            self.stderr.write(printable(notice))
        self.stdout.write(json.dumps(topics.listed().model_dump(), indent=1) if options["json"] else topics.text())

    def _topics(self, options: dict[str, Any]) -> "LocalTopics | RemoteTopics":
        if options["server"] is not None:
            return RemoteTopics(options["server"], options["workspace"], options["flow"], self.stderr.write)
        # With --server, the command runs without any model.
        from evalsite.operations.topics import LocalTopics
        from evalsite.workspaces.access import SYSTEM_ACTOR

        return LocalTopics(SYSTEM_ACTOR, options["workspace"], options["flow"])
