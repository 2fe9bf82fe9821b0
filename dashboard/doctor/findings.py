"""What a check says. It fails only if Waybill would miss rows, misread them or be unable to act."""

from dataclasses import dataclass
from enum import StrEnum


class Result(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNSURE = "not enough data"


@dataclass(frozen=True)
class Finding:
    result: Result
    text: str
    advice: str = ""


def passed(text: str, advice: str = "") -> Finding:
    return Finding(Result.PASS, text, advice)


def failed(text: str, advice: str) -> Finding:
    return Finding(Result.FAIL, text, advice)


def unsure(text: str, advice: str = "") -> Finding:
    return Finding(Result.UNSURE, text, advice)
