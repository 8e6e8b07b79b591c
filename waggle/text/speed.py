"""Words a gain in time as people say it: as times, and as "1.8× as fast"."""

from evidence_board.events import Gain


def show_time(seconds: float) -> str:
    unit, size = next((each for each in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= each[1]), ("ns", 1e-9))
    value = seconds / size
    return f"{value:.{(value < 100) + (value < 10)}f} {unit}"


def show_factor(gain: float) -> str:
    if gain >= 1:
        return "∞"
    factor = 1 / (1 - gain)
    return f"{factor:.{(factor < 20) + (factor < 2)}f}×"


def show_speed(gain: Gain) -> str:
    """The gain is a share of the earlier time."""
    if gain.low is None or gain.high is None:
        return f"{show_factor(gain.value)} as fast"
    return f"{show_factor(gain.value)} as fast (95% interval {show_factor(gain.low)} to {show_factor(gain.high)})"


def show_change(gain: Gain) -> str:
    """Word it as what happened to the time or the memory, so that a gain is below zero."""
    interval = f" ({-gain.high:+.1%} to {-gain.low:+.1%})" if gain.high is not None and gain.low is not None else ""
    return f"{0 - gain.value:+.1%}{interval}"


def show_megabytes(size: float) -> str:
    return f"{size:,.{int(size < 100)}f} MB"
