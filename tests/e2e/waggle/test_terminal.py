"""Watching and steering a run from a terminal."""

import os
import pty
import re
import select
import subprocess
import termios

import pytest

from tests.support.command import PROGRAM, eventually, finish
from tests.support.staged import HOSTILE

COLOUR = re.compile(r"\x1b\[(\d+;)*[349]\d(;\d+)*m")


class Terminal:
    def __init__(self, waggle, *arguments, **env):
        self._screen, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (30, 200))
        inherited = {k: v for k, v in waggle.env.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
        self.text, env = "", inherited | {"TERM": "xterm-256color"} | env
        self.process = subprocess.Popen([PROGRAM, *arguments], cwd=waggle.cwd, env=env, stdout=theirs, stderr=theirs)
        self._theirs = theirs

    def shows(self, words):
        while select.select([self._screen], [], [], 0)[0]:
            self.text += os.read(self._screen, 65536).decode(errors="replace")
        return words in self.text

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)
        os.close(self._theirs)


def test_watch_draws_a_panel_on_a_terminal_and_prints_plain_lines_into_a_pipe(waggle, staged):
    piped = waggle.start("watch", "run")
    with Terminal(waggle, "watch", "run") as coloured, Terminal(waggle, "watch", "run", NO_COLOR="1") as colourless:
        waggle("say", "run", HOSTILE)
        for terminal in (coloured, colourless):
            eventually(lambda: terminal.shows("1 asking the model") and terminal.shows("[red]\\x1b]0;hacked"))  # noqa: B023
        staged.climb()
        eventually(lambda: coloured.shows("+100.0% over the baseline") and colourless.shows("+100.0% over"))
        staged.finish()
        for terminal in (coloured, colourless):
            eventually(lambda: terminal.shows("because you stopped it."))  # noqa: B023
            assert "\x1b]" not in terminal.text and "\x07" not in terminal.text
            assert terminal.text.rindex("\x1b[?25h") > terminal.text.rindex("\x1b[?25l"), "the cursor is back"
    assert COLOUR.search(coloured.text) and not COLOUR.search(colourless.text)
    lines = finish(piped).stdout
    assert re.search(r"promoted \w+ by g1-a1: 0, \+100.0%\n", lines) and "\x1b" not in lines and "\r" not in lines


@pytest.mark.parametrize("arguments", [["board"], ["replay", "--agent", "g1-a1"]])
def test_control_characters_in_agents_text_are_not_passed_on(waggle, copied, arguments):
    text = waggle(*arguments, copied).stdout
    assert "hacked" in text and "\x1b" not in text and "\x07" not in text


def test_a_hint_reaches_the_next_turn_of_the_agents_that_it_is_for(waggle, model, staged):
    waggle("say", "run", "for everyone")
    waggle("say", "run", "for the second", "--group", 2)
    eventually(lambda: "for the second" in model.longest("g2-a1").text)
    staged.climb()
    staged.finish()
    before, following = [request.text for request in model.requests if request.agent == "g1-a1"][1:3]
    assert "for everyone" not in before and re.search("hint by user: .*for everyone", following)
    assert "for the second" not in model.longest("g1-a1").text
    boards = waggle.json("board", "run")["boards"]
    hints = [[entry["claim"] for entry in board["entries"] if entry["kind"] == "hint"] for board in boards]
    assert hints == [["for everyone"], ["for everyone", "for the second"]]


def test_stop_seals_the_champion_and_can_be_repeated(waggle, staged):
    staged.climb()
    summary = staged.finish()
    assert (summary["state"], summary["stopped_by"], summary["sealed"]["champion"]) == ("finished", "user", 0)
    assert waggle.json("stop", "run") == summary
    assert not (waggle.cwd / "run/private/address").exists()


def test_a_hint_that_nobody_would_read_is_refused(waggle, copied):
    assert "between 1 and 1,000" in waggle.refuses("say", copied, "x" * 1001)
    assert "between 1 and 1,000" in waggle.refuses("say", copied, " ")
    assert "in quotes" in waggle.refuses("say", copied, "try", "this")
    assert "in quotes" in waggle.refuses("say", copied)
    assert "groups 1 to 2" in waggle.refuses("say", copied, "hello", "--group", 3)
    assert "has stopped" in waggle.refuses("say", copied, "hello")
    log = copied / "events.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:10]))
    assert "no process is writing" in waggle.refuses("say", copied, "hello")
    assert "no process is writing" in waggle.refuses("stop", copied)
