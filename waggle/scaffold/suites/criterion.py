"""Adapts a Criterion suite. It can only run for a fixed time, so the score is its own report, checked by our clock."""

import re
import shlex
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites import base
from waggle.scaffold.trial import try_command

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
        draft = draft.with_keys(run={"setup": build, "build": build})
        run = f'CRITERION_HOME="$WAGGLE_OUTPUT" exec ./{base.PROGRAM} --bench'
        listed = try_command(draft, sandbox, f"{run} --list {shlex.join(chosen)}")
        names = re.findall(r"^(.+): bench(?:mark)?$", listed, re.MULTILINE)
        draft = base.with_benchmarks(
            draft, {name: f"{run} {_BRIEFLY} {shlex.quote(base.exactly(name))}" for name in names}
        )
        return base.judged_by_its_report(draft, "python -m waggle_calls.criterion_report").with_keys(
            metric={"source": "judge", "noisy": True}, limits={"reported_share": ">= 0.1x"}
        )


def _targets(workspace: Files) -> list[str]:
    files = [name for name, (text, _) in workspace.items() if name.startswith("benches/") and b"criterion_main" in text]
    return sorted(PurePosixPath(name.removesuffix("/main.rs")).stem for name in files)
