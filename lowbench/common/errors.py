"""Errors whose message is written for the user, and helpers for wording them."""

import difflib
from collections.abc import Iterable, Sequence


class LowbenchError(Exception):
    """Bad input or usage. The command line prints the message, with no traceback."""

    exit_status = 2


class NotReady(LowbenchError):
    """Something that is needed cannot be had on this machine, such as a download."""

    exit_status = 1


class Changed(LowbenchError):
    """A file is not what it was when the work was planned."""


def some(names: Sequence[str], shown: int = 3) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "x")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    known = sorted(set(choices))
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return f"There is no {what} '{name}'.{hint} Known: {some(known, 20) or 'none'}."
