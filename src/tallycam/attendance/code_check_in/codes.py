"""The changing code that a teacher shows. It is computed from the site's key and the time, so nothing is stored."""

import hmac
from datetime import datetime

from tallycam.store.vault import Vault

DIGITS = 6
STEP_S = 6
_VALID_STEPS = 3  # A code works for 12 s after it has left the screen, which is enough to finish typing it.


def code_at(vault: Vault, roll_call_id: int, at: datetime) -> str:
    return _code_for_step(vault, roll_call_id, _step(at))


def seconds_until_next_code(at: datetime) -> float:
    return STEP_S - at.timestamp() % STEP_S


def is_valid_code(vault: Vault, roll_call_id: int, typed: str, at: datetime) -> bool:
    """Only the digits of what was `typed` count, in any script."""
    digits = "".join(str(int(character)) for character in typed if character.isdecimal())
    recent_codes = (_code_for_step(vault, roll_call_id, _step(at) - age) for age in range(_VALID_STEPS))
    return any(hmac.compare_digest(digits, code) for code in recent_codes)


def _step(at: datetime) -> int:
    return int(at.timestamp() // STEP_S)


def _code_for_step(vault: Vault, roll_call_id: int, step: int) -> str:
    number = int(vault.digest(f"check-in code {roll_call_id} {step}"), 16)
    return f"{number % 10**DIGITS:0{DIGITS}}"
