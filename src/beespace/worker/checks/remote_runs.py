"""Running a job in a pod on another machine. Nothing comes back from there, so `setup` runs first in the same pod."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from beespace.client.project_file import ProjectFile
from beespace.git.runner import BACKGROUND, fields
from beespace.sandbox.interface import Backend, NoPod, NoPodYet, PodLost, Sandbox
from beespace.worker.checks import commands, setup_trouble, withholding
from beespace.worker.checks.commands import Job, Launch
from beespace.worker.checks.launches import Launches
from beespace.worker.checks.setup_trouble import Cause, SetupTrouble

_MOST_PODS = 3


def take_out_copies(clone: Path) -> dict[str, str]:
    """Remove the `copy` files from a new clone, so that they can be withheld, and return their text by path."""
    texts = {}
    for name in fields(BACKGROUND.output(clone, "ls-files", "-z", "--others")):
        if (file := clone / name).is_file() and not file.is_symlink():
            texts[name] = file.read_bytes().decode(errors="surrogateescape")
            file.unlink()
    return texts


class RemoteRun:
    def __init__(
        self,
        backend: Backend,
        project: ProjectFile,
        launches: Launches,
        copies: Mapping[str, str],
        certificates: Mapping[str, str],
        is_wanted: Callable[[], bool],
    ) -> None:
        """`certificates` are the variables that name the user's own files of those."""
        self._backend = backend
        self._project = project
        self._certificates = certificates
        self._is_wanted = is_wanted
        self._of_setup = None
        registries: list[str] = []
        if project.setup:
            launches.lend_to_setup()
            self._of_setup, registries = launches.of_setup()
        self._of_job = launches.of_job(is_installed=bool(project.setup), registry_hosts=registries)
        if self._of_setup:  # Its files are deleted as it ends, and the job's tools need the registries' addresses too.
            self._of_job = self._of_job._replace(files={**self._of_setup.files, **self._of_job.files})
        self._needs = self._of_job.needs._replace(keeps_work=False)
        self._copies = {str(self._needs.clone / name): text for name, text in copies.items()}

    def run(self, job: Job) -> tuple[int | None, float]:
        """The job's exit code and its seconds. Raises `Abandoned`, `Exceeded` or `SetupTrouble`."""
        for _ in range(_MOST_PODS):
            try:
                return self._run_in_new_pod(job)
            except PodLost as error:
                trouble = SetupTrouble(Cause.NETWORK, f"The check lost {_MOST_PODS} pods in a row. {error}")
            except NoPod as error:
                cause = Cause.NETWORK if isinstance(error, NoPodYet) else Cause.BLOCKED
                raise SetupTrouble(cause, f"The check got no pod, which says nothing of the code. {error}") from None
        raise trouble

    def _run_in_new_pod(self, job: Job) -> tuple[int | None, float]:
        with commands.started(self._backend, self._needs, job, self._is_wanted) as sandbox:
            files = self._copies
            if self._of_setup and self._set_up(sandbox, self._of_setup, job.variables):
                files = {}
            started_at = time.monotonic()
            ended = commands.run_in(sandbox, self._for_image(self._of_job, files), job, self._is_wanted)
            return ended.code, time.monotonic() - started_at

    def _set_up(self, sandbox: Sandbox, launch: Launch, variables: Mapping[str, str]) -> bool:
        """Returns whether `setup` had the `copy` files."""
        if not self._copies or not withholding.reaches_a_registry(launch):
            self._run_setup(sandbox, self._for_image(launch, self._copies), variables)
            return True
        closed = withholding.without_registries(launch)
        return withholding.run_setup(
            without_copies=lambda: self._run_setup(sandbox, self._for_image(launch, {}), variables),
            with_no_registry=lambda: self._run_setup(sandbox, self._for_image(closed, self._copies), variables),
        )

    def _run_setup(self, sandbox: Sandbox, launch: Launch, variables: Mapping[str, str]) -> None:
        tail = commands.Tail()
        job = Job(self._project.setup, 60 * self._project.check_minutes, tail.add, variables)
        ended = commands.run_in(sandbox, launch, job, self._is_wanted)
        if ended.code != 0:
            raise setup_trouble.of_exit(ended, "\n".join(tail.lines(self._needs.clone)), is_confined=True)

    def _for_image(self, launch: Launch, copies: Mapping[str, str]) -> Launch:
        """A variable that names one of the user's folders would mislead the image's programs. Certificates go along."""
        files = {**launch.files, **copies}
        moved = {}
        for name, path in self._certificates.items():
            if os.path.isfile(path):
                moved[name] = str(self._needs.home / ".certificates" / name)
                files[moved[name]] = Path(path).read_bytes().decode(errors="surrogateescape")

        def variables(of_sandbox: dict[str, str]) -> dict[str, str]:
            own_folder = f"{self._needs.clone.parent}/"
            added = launch.variables(of_sandbox).items()
            kept = {name: value for name, value in added if not value.startswith("/") or value.startswith(own_folder)}
            return of_sandbox | kept | moved

        return launch._replace(files=files, variables=variables)
