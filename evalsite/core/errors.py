"""Exceptions whose reason is shown to a user."""

from evalsite.core.stored_messages import DisplayText, StoredMessage


class StorableError(Exception):
    """A failure whose reason may be saved, for example as a case's error."""

    def __init__(self, reason: StoredMessage) -> None:
        super().__init__(reason)
        self.reason = reason


class UserError(ValueError):
    """The request cannot be carried out, for a reason that the user can act on."""

    def __init__(self, reason: DisplayText) -> None:
        super().__init__(reason)
        self.reason = reason


class LimitReached(UserError):
    """A workspace's quota or spending cap refuses the work. `page` is the page on which an admin changes that."""

    def __init__(self, reason: StoredMessage, page: str) -> None:
        super().__init__(reason)
        self.page = page


class ConfigurationError(StorableError):
    """Every call would fail in this way, such as with a bad key. The reason says what to do."""


class CallFailed(StorableError):
    """One call failed and will not be tried again. Other calls may still work."""


class ConnectionFailed(CallFailed):
    """The server could not be reached, or the connection broke. Trying again may work."""
