"""One of the two versions of a project whose behaviour is compared."""

from typing import NamedTuple

from tasks.fs.folders import Files
from tasks.fs.workspace_pool import Overlay
from verifier.execution.job_context import JobContext


class Version(NamedTuple):
    context: JobContext
    """The old version's has the cases, the tolerance and the witnesses."""
    built: Overlay
    files: Files
    """All of its workspace, before the build."""
