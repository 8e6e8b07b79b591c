"""report.html is made to be shared."""

import base64
import gzip
import re

from tests.support.staged import JUDGE_SECRET, KEY
from tests.support.toy import SCORE, make_task


def unpacked(folder):
    """All that a reader of the file can get at."""
    page = (folder / "report.html").read_text()
    return page + gzip.decompress(base64.b64decode(re.search('id="recording"[^>]*>([^<]*)', page)[1])).decode()


def test_it_holds_the_transcripts_but_neither_the_judge_nor_a_key(recorded):
    folder, model = recorded
    assert KEY in model.requests[0].headers["authorization"]
    content = unpacked(folder)
    assert "You are g1-a1" in content
    assert KEY not in content and JUDGE_SECRET not in content


def test_it_is_made_again_from_a_copy_with_or_without_transcripts(waggle, copied):
    first = unpacked(copied)
    (copied / "report.html").unlink()
    assert waggle("report", copied).stdout == f"{copied / 'report.html'}\n"
    assert unpacked(copied).partition("</html>")[2] == first.partition("</html>")[2]
    waggle("report", copied, "--no-transcripts")
    assert "You are g1-a1" not in unpacked(copied) and "X=7" in unpacked(copied)


def test_what_the_judge_says_in_a_crash_or_of_a_held_out_case_is_left_out(waggle, tmp_path):
    judge = f"""read x y < $WAGGLE_OUTPUT/answer
        [ $WAGGLE_SPLIT = dev -a $((x + y)) -gt 2 -a $((x % 2)) = 0 ] && {{ echo "crash-$x" >&2; exit 1; }}
        [ $WAGGLE_SPLIT = hidden -a $((x + y)) -gt 2 ] && {{ echo '{{"invalid": "hidden-words"}}'; exit; }}
        {SCORE}"""
    task = make_task(tmp_path / "task", {"judge/score.sh": judge}, judge={"cases": "true"})
    waggle("run", task, "--max-evaluations", 20, "--groups", 1, "--group-size", 1, "--seed", 1, "--out", "run")
    log, content = (tmp_path / "run/events.jsonl").read_text(), unpacked(tmp_path / "run")
    assert "crash-" in log and "hidden-words" not in log
    assert "hidden-words" in (tmp_path / "run/private/reasons.txt").read_text()
    assert "crash-" not in content and "hidden-words" not in content
    assert "left out of the report" in content
