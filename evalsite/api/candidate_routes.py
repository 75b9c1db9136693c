"""The API's route that tests a suite file as a candidate."""

from typing import Any

from ninja import Query, Router, Status

from evalsite.api.errors import with_errors
from evalsite.api.idempotency import start_once
from evalsite.api.parameters import KEY, ApiRequest, Scope, body_file, file_body_schema
from evalsite.operations.schemas import RunRequest, StartedRuns

candidates_api = Router(tags=["Runs"])


@candidates_api.post(
    "/candidate-runs",
    response=with_errors({201: StartedRuns, 200: StartedRuns}),
    openapi_extra=file_body_schema("application/yaml"),
)
def start_candidate_runs(
    request: ApiRequest, run_request: Query[RunRequest], scope: Query[Scope], key: str | None = KEY
) -> Any:
    """Starts runs of the suite file that is the body. The draft and the stored evaluations do not change."""
    if not key:
        return Status(201, scope.backend(request).start(run_request, body_file(request)))
    started, is_new = start_once(request.auth, scope.workspace, run_request, key, body_file(request))
    return Status(201 if is_new else 200, started)
