"""Starts and reads experiments on a server, for `--server`."""

import json
import uuid

from evalsite.operations.experiment_schemas import ExperimentReport, ExperimentRequest
from evalsite.operations.remote import RemoteBackend


class RemoteExperiments(RemoteBackend):
    def start_experiment(self, request: ExperimentRequest) -> ExperimentReport:
        # The idempotency key makes it safe to retry after a lost response.
        headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        return self._read(
            ExperimentReport, self._send("experiments", {}, json.dumps(request.brief()).encode(), headers)
        )

    def experiment(self, pk: int) -> ExperimentReport:
        return self._get(ExperimentReport, f"experiments/{pk}")
