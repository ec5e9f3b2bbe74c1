"""The one exception that polarsky raises on purpose."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line: what was found, and the fix."""
