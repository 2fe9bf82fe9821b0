"""A check's result. A check fails only if Waybill would miss rows, misread them or fail to act."""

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
    setting: str = ""  # NAME=value, whole and ready for `.env`


def passed(text: str, advice: str = "", setting: str = "") -> Finding:
    return Finding(Result.PASS, text, advice, setting)


def failed(text: str, advice: str, setting: str = "") -> Finding:
    return Finding(Result.FAIL, text, advice, setting)


def unsure(text: str, advice: str = "") -> Finding:
    return Finding(Result.UNSURE, text, advice)
