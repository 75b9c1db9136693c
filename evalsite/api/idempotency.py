"""The Idempotency-Key header: a request that is sent twice starts its runs once."""

from datetime import timedelta
from hashlib import sha256

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.api.models import IdempotencyKey
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import fingerprint
from evalsite.operations.local import LocalBackend
from evalsite.operations.schemas import RunRequest, StartedRuns
from evalsite.workspaces.models import User

KEPT_FOR = timedelta(hours=24)


class KeyReused(UserError):
    pass


def claim_key(user: User, key: str, request: list[object]) -> tuple[IdempotencyKey, bool]:
    """Return the key's row, and whether it is new. The caller starts the runs in the same transaction."""
    IdempotencyKey.objects.filter(user=user, created_at__lt=timezone.now() - KEPT_FOR).delete()
    # A repeat that arrives meanwhile waits at the unique index until this transaction ends.
    kept, is_new = IdempotencyKey.objects.get_or_create(
        user=user, key_hash=fingerprint(key), defaults={"request_hash": fingerprint(request)}
    )
    if kept.request_hash != fingerprint(request):
        raise KeyReused(_("This Idempotency-Key was used for a different request. Give each request its own."))
    return kept, is_new


@transaction.atomic
def start_once(
    user: User, workspace: str | None, run_request: RunRequest, key: str, suite: bytes | None = None
) -> tuple[StartedRuns, bool]:
    """Return the runs, and whether this call started them. After an error the key is free to be used again."""
    backend = LocalBackend(user, workspace)
    file_hash = [] if suite is None else [sha256(suite).hexdigest()]
    kept, is_new = claim_key(user, key, [backend.find.workspace().pk, run_request.brief(), *file_hash])
    if not is_new:
        if kept.check_id:
            return backend.check_state(kept.check_id), False
        runs = [backend.state(str(run)) for run in kept.run_ids]
        return StartedRuns(runs=runs, is_running=any(run.is_evaluating for run in runs)), False
    started = backend.start(run_request, suite)
    kept.run_ids, kept.check_id = [run.id for run in started.runs], started.check
    kept.save()
    return started, True
