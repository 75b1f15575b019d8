"""Each kind of error stands for one of the command's exit codes."""

from collections.abc import Sequence


class TriplineError(Exception):
    """`contracts` has the ids of those that it is about."""

    def __init__(self, message: str, contracts: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.contracts = tuple(contracts)


class Breach(TriplineError):
    """The data is bad, or its gate is shut. Trying again does not help until someone repairs it."""


class Refused(TriplineError):
    """The settings or the request are wrong, or the token may not do this."""


class Unknown(Refused):
    """The daemon has no such contract."""


class NoVerdict(TriplineError):
    """Tripline cannot tell whether the data is good. Trying again may help."""


class Unreachable(NoVerdict):
    """The daemon did not answer, or not as Tripline would."""
