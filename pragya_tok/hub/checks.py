"""One line of `verify`'s checklist."""

from collections.abc import Callable
from typing import NamedTuple

REWRITE = "Write the folder again from the original vocabulary: pragya-tok convert SOURCE FOLDER --force."


class FaultError(Exception):
    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.remedy = remedy


class NotApplicableError(Exception):
    """There is nothing to check, for the reason given."""


class Check(NamedTuple):
    name: str
    status: str  # "ok", "skip" or "FAULT"
    detail: str
    remedy: str = ""

    @property
    def is_fault(self) -> bool:
        return self.status == "FAULT"


def require_sound(refusal: str, checks: list[Check]) -> None:
    faults = [f"\n  {check.name}: {check.detail.rstrip('.')}. {check.remedy}" for check in checks if check.is_fault]
    if faults:
        raise ValueError(f"{refusal}:{''.join(faults)}")


def run_check(name: str, check: Callable[[], str], remedy: str) -> Check:
    """`check` returns what it found. `remedy` serves for a file that it cannot even read."""
    try:
        return Check(name, "ok", check())
    except NotApplicableError as reason:
        return Check(name, "skip", str(reason))
    except FaultError as fault:
        return Check(name, "FAULT", str(fault), fault.remedy)
    except (ValueError, OSError) as error:
        return Check(name, "FAULT", str(error), remedy)
