"""One of the two versions of a project whose behaviour is compared."""

from typing import NamedTuple

from tasks.fs.folders import Files
from tasks.fs.places import project_folder
from tasks.fs.workspace_pool import Overlay
from verifier.execution.job_context import JobContext


class Version(NamedTuple):
    context: JobContext
    """The old version's has the cases, the tolerance and the witnesses."""
    built: Overlay
    files: Files
    """All of its workspace, before the build."""

    @property
    def project(self) -> str:
        """Return the folder of the project that the commands start in."""
        return project_folder(self.context.prepared.spec.run.folder, self.files)
