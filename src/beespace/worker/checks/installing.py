"""Running `setup` in a check's clone."""

import re
import stat
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from beespace.client.project_file import ProjectFile
from beespace.sandbox.interface import Backend
from beespace.worker.checks import build_cache, commands, mirror, pruning, scratch_clone, setup_trouble, withholding
from beespace.worker.checks.build_cache import Contents
from beespace.worker.checks.commands import Job, Launch
from beespace.worker.checks.launches import Launches
from beespace.worker.checks.listing import Listing
from beespace.worker.checks.setup_trouble import Cause, SetupTrouble

# What an ordinary install leaves beside the sources. No change to a source file outdates these.
_OF_AN_INSTALL = re.compile(r"(^|/)(\.husky/|[^/]*\.egg-info/|(\.env|Cargo\.lock|go\.sum|package-lock\.json)$)")


class Installer:
    def __init__(
        self,
        project: ProjectFile,
        checkout: Path,
        files: Listing,
        backend: Backend,
        is_wanted: Callable[[], bool],
        variables: Mapping[str, str],
    ) -> None:
        """`checkout` is the user's, and has the `copy` files. `files` are those of the clone's tree."""
        self._project = project
        self._checkout = checkout
        self._files = files
        self._backend = backend
        self._is_wanted = is_wanted
        self._variables = variables
        # The paths that `setup` made, apart from those inside a cache.
        self._made: set[str] = set()

    def install(self, launches: Launches, contents: Contents) -> Contents:
        """Given what the clone holds, this returns what it holds afterwards. Raises `SetupTrouble`."""
        launch, registries = launches.of_setup()
        clone = launch.needs.clone
        self._made = set(contents.made_by_setup).intersection(pruning.untracked(clone, self._files))
        closed = withholding.without_registries(launch)
        had_copies = bool(self._project.copy)
        if not self._project.copy or not withholding.reaches_a_registry(launch):
            launches.lend_to_setup()
            self._run_or_start_afresh(launch, self._project.copy)
        elif not (contents.is_installed and self._renews_without_registry(closed)):
            if contents.had_copies or contents.is_installed:  # The try with no registry has had them too.
                self._remove_traces_of_copies(launch)
            launches.lend_to_setup()
            had_copies = withholding.run_setup(
                without_copies=lambda: self._run_or_start_afresh(launch, ()),
                with_no_registry=lambda: self._run(closed, self._project.copy),
            )
        return contents._replace(
            is_installed=True,
            made_by_setup=sorted(self._made),
            has_products=any(_is_product(clone, name) for name in self._made),
            had_copies=had_copies,
            registries=registries,
        )

    def _renews_without_registry(self, closed: Launch) -> bool:
        """A `setup` whose packages are there seldom needs a registry, and with none the caches can stay."""
        try:
            self._run_or_start_afresh(closed, self._project.copy)
        except SetupTrouble as trouble:
            if trouble.cause is Cause.FAILED:
                raise
            return False
        return True

    def _remove_traces_of_copies(self, launch: Launch) -> None:
        """A bundler or a compiler writes the values of a file such as `.env` into its cache, wherever that is."""
        clone = launch.needs.clone
        self._remove_made(clone)
        for name in pruning.left_by_runs(clone, self._files):
            build_cache.remove_inside(clone, name)
        mirror.remove(launch.needs.home)
        launch.needs.home.mkdir(0o700)

    def _run_or_start_afresh(self, launch: Launch, copy: Sequence[str]) -> None:
        """A `setup` is written for a new checkout, so it may fail on what it made before, as `mkdir` does."""
        has_run_before = bool(self._made)
        try:
            self._run(launch, copy)
        except SetupTrouble as trouble:
            if not (has_run_before and trouble.cause is Cause.FAILED):
                raise
            self._remove_made(launch.needs.clone)
            self._run(launch, copy)

    def _run(self, launch: Launch, copy: Sequence[str]) -> None:
        clone = launch.needs.clone
        scratch_clone.copy_untracked(clone, self._checkout, copy)
        others = set(pruning.untracked(clone, self._files)) - self._made
        tail = commands.Tail()
        seconds = 60 * self._project.check_minutes
        job = Job(self._project.setup, seconds, tail.add, self._variables)
        ended = commands.run(self._backend, launch, job, self._is_wanted)
        clone.chmod(0o700)
        self._remove_copies(clone)
        self._made = set(pruning.untracked(clone, self._files)) - others
        if ended.code != 0:
            output = "\n".join(tail.lines(clone))
            raise setup_trouble.of_exit(ended, output, is_confined=self._backend.confines)

    def _remove_made(self, clone: Path) -> None:
        for name in sorted(self._made):
            build_cache.remove_inside(clone, name)
        self._made = set()

    def _remove_copies(self, clone: Path) -> None:
        """Each run gets the user's present files, and not one that `setup` made in the place of a missing one."""
        for original in (file for pattern in self._project.copy for file in self._checkout.glob(pattern)):
            name = str(original.relative_to(self._checkout))
            if original.is_file() and name not in self._files.entries:
                build_cache.remove_inside(clone, name)


def _is_product(clone: Path, name: str) -> bool:
    return stat.S_ISREG((clone / name).lstat().st_mode) and not _OF_AN_INSTALL.search(name)
