"""How a job can end early."""


class LungStrataError(RuntimeError):
    """A fault that the user can mend. The message says how."""


class Cancelled(LungStrataError):
    """The user stopped the job."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")
