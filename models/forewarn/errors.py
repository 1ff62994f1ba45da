"""The one exception that users are meant to read."""


class InputError(ValueError):
    """A wrong call or input. The message names the place, the cause and the way out."""


def quoted(text: object, longest: int = 60) -> str:
    """Show a user's value inside a message: short, and with control characters escaped."""
    shown = str(text)
    return repr(shown if len(shown) <= longest else shown[:longest] + "…")
