"""Failures that are the user's to fix. They carry a code, and trying again would not help."""


class Failure(Exception):
    """The message names the cause and the cure."""

    code = "failed"


class BadData(Failure):
    code = "bad_data"


class Unavailable(Failure):
    """A built-in dataset or pretrained weights are neither on disk nor downloadable."""

    code = "unavailable"


class Diverged(Failure):
    code = "diverged"


class Collapsed(Failure):
    """Adapting to a target ruined the model."""

    code = "collapsed"


class BadSpec(Failure):
    """A spec that cannot work, by itself or on its dataset. `field` is a dotted path."""

    code = "bad_spec"

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")
        self.field, self.reason = field, reason
