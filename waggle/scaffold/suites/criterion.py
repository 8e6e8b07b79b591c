"""Adapts a Criterion suite. It can only run for a fixed time, so the score is its own report, checked by our clock."""

import re
import shlex
from dataclasses import replace
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.suites import base
from waggle.scaffold.trial import running, trial

_BRIEFLY = f"--warm-up-time 0.05 --measurement-time {base.SECONDS} --sample-size 10 --nresamples 1001 --noplot"
_LAST_PROGRAM = r"""sed -n 's/.*"kind":\["bench"\].*"executable":"\([^"]*\)".*/\1/p' "$HOME/built" | tail -n 1"""


class Criterion(base.Suite):
    name = "Criterion"

    def takes(self, words: list[str]) -> bool:
        return words[:2] == ["cargo", "bench"]

    def find(self, workspace: Files) -> str | None:
        return f"cargo bench --bench {targets[0]}" if (targets := _targets(workspace)) else None

    def adapt(self, draft: Draft, words: list[str], sandbox: Sandbox) -> Draft:
        end = words.index("--") if "--" in words else len(words)
        cargo, chosen = words[:end], words[end + 1 :]
        if not any(word.partition("=")[0] == "--bench" for word in cargo):
            if len(targets := _targets(draft.workspace)) != 1:
                raise BadInput("--suite takes one of Cargo's benchmarks; name it, as in 'cargo bench --bench parse'.")
            cargo += ["--bench", targets[0]]
        built = f'{shlex.join(cargo)} --no-run --message-format=json-render-diagnostics >"$HOME/built"'
        build = f'{built} && cp "$({_LAST_PROGRAM})" {base.PROGRAM}'
        draft = base.built_by(draft, build)
        run = f'CRITERION_HOME="$WAGGLE_OUTPUT" exec ./{base.PROGRAM} --bench'
        listed = trial(running(draft, f"{run} --list {shlex.join(chosen)}"), sandbox).printed
        names = re.findall(r"^(.+): bench(?:mark)?$", listed, re.MULTILINE)
        draft = base.with_benchmarks(
            draft, {name: f"{run} {_BRIEFLY} {shlex.quote(base.exactly(name))}" for name in names}
        )
        draft = base.judged_by_its_report(draft, "python -m waggle_calls.criterion_report")
        reported = changed(draft.metric, source="judge", noisy=True)
        return replace(draft, metric=reported, limits={"reported_share": ">= 0.1x"})


def _targets(workspace: Files) -> list[str]:
    files = [name for name, (text, _) in workspace.items() if name.startswith("benches/") and b"criterion_main" in text]
    return sorted(PurePosixPath(name.removesuffix("/main.rs")).stem for name in files)
