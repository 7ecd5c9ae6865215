"""The error that users see."""


class AlulaError(ValueError):
    """Bad input or a missing requirement. The message names the file and the cause."""
