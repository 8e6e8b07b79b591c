"""Tells what a failed request means. pydantic-ai knows the large providers' errors, and this adds the others'."""

import re
from enum import Enum, auto

from pydantic_ai import exceptions as errors

from worker.runtime.errors import Fatal

_OVERFLOW = re.compile(
    r"context (?:size|length|window|limit)|too many tokens|(?:prompt|input) is too long|request too large"
    r"|model token limit|prompt length|inputs\W* tokens \+",
    re.I,
)
_NO_CREDIT = re.compile(r"exceeded_current_quota|insufficient[_ ]balance", re.I)
_REPLY_LIMIT = re.compile(r"max(?:imum)?[_ ]?(?:completion_|output_?|new_)?tokens", re.I)
_WINDOW = re.compile(r"context length is (?:only )?(\d+)|n_ctx\W+(\d+)|Limit (\d+), Requested")
_AFFORDABLE = re.compile(r"can only afford (\d+)")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)")
_MODERATED = re.compile(r"flagged|moderation|guardrail|content[_ ](?:filter|policy|management)", re.I)
_NUMBER = re.compile(r"(?<![\w.-])\d+(?![\w-])")


class ContextFull(Exception):
    """The request is too long for the model's context window."""


class BadReply(Exception):
    """The provider answered, with nothing that can be used."""


class Unreachable(Fatal):
    """The server has never answered, not even with an error."""


class FirstRequestRefused(Fatal):
    """The server took the key, and refused the request for another reason."""


class BrokenOff(errors.ModelConnectionError):
    """A stream has closed with neither a reason for its end nor the usage."""


class Meaning(Enum):
    TEMPORARY = auto()
    RATE_LIMIT = auto()
    OVERFLOW = auto()
    """The prompt, or the prompt and the room for the reply together, can never pass."""
    REPLY_LIMIT = auto()
    """The model cannot write as much as the room allows."""
    RESERVES_TOO_MUCH = auto()
    """The account has credit, but not for the longest reply."""
    NO_CREDIT = auto()
    BAD_KEY = auto()
    NOT_FOUND = auto()
    MODERATED = auto()
    REJECTED = auto()
    """The same request would fail again, for some other reason."""


def status_of(problem: Exception) -> int | None:
    return problem.status_code if isinstance(problem, errors.ModelHTTPError) else None


def meaning_of(problem: Exception) -> Meaning:
    said, status = str(problem), status_of(problem)
    if isinstance(problem, errors.ModelQuotaExceededError) or status == 402 or _NO_CREDIT.search(said):
        return Meaning.RESERVES_TOO_MUCH if affordable_tokens(said) else Meaning.NO_CREDIT
    if isinstance(problem, errors.ModelRateLimitError) or status == 429:
        return Meaning.OVERFLOW if "request too large" in said.lower() else Meaning.RATE_LIMIT
    if isinstance(problem, errors.ModelContextWindowExceededError) or status == 413:
        return Meaning.OVERFLOW
    if status in (None, 400, 422, 500, 502) and _OVERFLOW.search(said):
        return Meaning.OVERFLOW
    if status in (400, 403) and _MODERATED.search(said):
        return Meaning.MODERATED
    if isinstance(problem, errors.ModelUnavailableError):
        return Meaning.TEMPORARY
    if isinstance(problem, errors.ModelAuthenticationError) or status in (401, 403) or _BAD_KEY.search(said):
        return Meaning.BAD_KEY
    if isinstance(problem, errors.ModelNotFoundError) or status == 404:
        return Meaning.NOT_FOUND
    if status in (400, 422) and _REPLY_LIMIT.search(said) and "budget_tokens" not in said:
        return Meaning.REPLY_LIMIT
    if isinstance(problem, errors.ModelRequestRejectedError) or not isinstance(problem, errors.ModelAPIError):
        return Meaning.REJECTED
    return Meaning.REJECTED if status and status < 500 and status not in (408, 409) else Meaning.TEMPORARY


def may_be_billed(problem: Exception, was_accepted: bool) -> bool:
    """Return whether the provider may have worked on a request that failed before any of its reply came.

    A refusal is free, even after status 200, and so is a request that never left.
    """
    if 400 <= (status_of(problem) or 0) < 500 or meaning_of(problem) is Meaning.OVERFLOW:
        return False
    if was_accepted or (isinstance(problem, errors.ModelAPIError) and problem.in_stream):
        return True
    if isinstance(problem, errors.ModelConnectionError) and problem.phase in ("pool", "connect"):
        return False
    return not isinstance(problem, errors.ModelHTTPError | errors.UserError | errors.ModelRequestRejectedError)


def affordable_tokens(said: str) -> int:
    return int(found[1]) if (found := _AFFORDABLE.search(said)) else 0


def window_named(said: str) -> int | None:
    return int("".join(found.groups(""))) if (found := _WINDOW.search(said)) else None


def blames_the_room(said: str, room: int) -> bool:
    """Return whether an overflow counts the room for the reply, so that less room may cure it."""
    return bool(_REPLY_LIMIT.search(said)) or str(room) in _NUMBER.findall(said) or ", Requested" in said


def limit_named(said: str, room: int, least: int) -> int:
    """Return the model's longest reply, by an error about it: the largest number there below `room`, or else half."""
    below = [number for number in map(int, _NUMBER.findall(said)) if least <= number < room]
    return max(below, default=max(room // 2, least))


def cure_for(said: str) -> str:
    """Return what the user can do about a request that is rejected."""
    cures = {
        "--enable-auto-tool-choice": "restart vLLM with --enable-auto-tool-choice and the model's --tool-call-parser",
        "--jinja": "restart llama.cpp's server with --jinja",
        "budget_tokens": "its --effort needs more room: raise --max-reply and --budget, or lower --effort",
        "effort|thinking": "give another --effort, or none",
        "tool|function": "choose a model that can call tools",
    }
    usual = "check --model and --base-url"
    return next((cure for sign, cure in cures.items() if re.search(sign, said, re.I)), usual)
