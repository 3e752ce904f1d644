"""What the client raises. Each message names the cause and the cure."""


class FewlabelError(Exception):
    """The base of all the others."""


class Unreachable(FewlabelError):
    """The server is down or restarting. Trying again may help."""


class Denied(FewlabelError):
    """The token is missing or wrong, or its owner may not do this."""


class NotFound(FewlabelError):
    """There is nothing with this id, or it is private."""


class Conflict(FewlabelError):
    """Not possible in the present state, such as deleting a dataset that jobs use."""


class Invalid(FewlabelError):
    """A setting, a spec, an option or the data cannot be used."""


class WorkFailed(FewlabelError):
    """An import, a job, a selection or a prediction failed or was cancelled. `code` says which way."""

    def __init__(self, message: str, id: str = "", code: str = "cancelled") -> None:
        super().__init__(message)
        self.id, self.code = id, code


class NoModel(Conflict):
    """The job has not finished, or it failed."""

    def __init__(self, job: str) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return f"{self.job} has no model. Its `wait()` waits for it, or says why."


class NoCell(Invalid):
    """A grid has a model for each of its cells, and none of them was named."""

    def __init__(self, job: str, last: int) -> None:
        super().__init__(job, last)
        self.job, self.last = job, last

    def __str__(self) -> str:
        return f"Give `cell`, from 0 to {self.last}. The `results` of {self.job} list the cells."
