"""Errors whose message is meant for a person. Each crosses gRPC as its own status code."""


class ProctorError(Exception):
    def __init__(self, message: str, *, field: str = "") -> None:
        super().__init__(message)
        self.field = field  # the path of the request's field that is at fault, if one is


class BadInput(ProctorError):
    pass


class NotFound(BadInput):
    pass


class AlreadyExists(BadInput):
    pass


class OutOfRange(BadInput):
    pass


class NotReady(ProctorError):
    """Something must be installed, started or set first."""


class Misconfigured(NotReady):
    """A key, a model's name or an address is wrong, so every trial would fail alike."""


class Denied(NotReady):
    """The caller's token is missing or wrong."""


class Forbidden(Denied):
    """The caller is known, and may not do this."""


class OverLimit(NotReady):
    """The caller has reached a limit that the operator set."""


class BudgetSpent(ProctorError):
    """A run, or its submitter's token, has no money left for another model call."""


class NoSpace(NotReady):
    """A disk is full."""


class Unavailable(ProctorError):
    """A service cannot be reached. Trying again may help."""


class Full(ProctorError):
    """There is no capacity for another step or sandbox at the moment."""


class Aborted(ProctorError):
    pass


class DataLoss(ProctorError):
    pass
