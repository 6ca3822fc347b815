"""The error that leaves a comparison unproven."""


class CannotRunError(Exception):
    """The original cannot be run. The message is a clause that says why."""

    def __init__(self, reason: str, *helps: str, can_record: bool = True) -> None:
        """`can_record` says that outputs recorded elsewhere could be compared."""
        super().__init__(reason)
        self.helps, self.can_record = helps, can_record
