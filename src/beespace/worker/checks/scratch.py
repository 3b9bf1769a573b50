"""Running a command on one tree, in a scratch clone that has the project's packages and its build cache."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from beespace import home
from beespace.client import approvals, ports, settings, shells, workspace, worktree_include
from beespace.client.credentials import Agent
from beespace.client.project_file import ProjectFile
from beespace.git import conversions
from beespace.git.conversions import Conversions
from beespace.git.errors import GitError, Unreachable
from beespace.sandbox import dependencies
from beespace.sandbox.interface import Backend, Needs
from beespace.sandbox.limits import Exceeded
from beespace.worker.checks import (
    build_cache,
    commands,
    installed_packages,
    mirror,
    remote_runs,
    scratch_clone,
    setup_trouble,
)
from beespace.worker.checks.build_cache import BuildCache, Contents
from beespace.worker.checks.commands import Abandoned, Job, Launch
from beespace.worker.checks.installing import Installer
from beespace.worker.checks.launches import Launches
from beespace.worker.checks.packages import Packages
from beespace.worker.checks.remote_runs import RemoteRun
from beespace.worker.checks.scratch_clone import Cloner
from beespace.worker.checks.setup_trouble import SetupTrouble
from beespace.worker.checks.toolchains.user import User
from beespace.worker.secrets import held
from beespace.worker.snapshots.store import Store

# Of the person's shell, a check gets no more than these and what its toolchains pass. A pod passes on fewer still.
_SHELL_VARIABLES = ("HOME", "USER", "TMPDIR", *shells.TOOLCHAIN)
# While the base passes with the user's packages, a `setup` that failed on it is tried again this seldom.
_SETUP_RETRY_SECONDS = 3600
_MOST_COMMANDS = 50


class Ended(NamedTuple):
    # None if the job ran out of time.
    code: int | None
    seconds: float
    # Where the clone was, for taking that path out of what the job printed.
    clone: Path
    empty_submodules: Sequence[str]
    # If `setup` did not finish, so that the job had the user's installed packages, and the base is not known to pass
    # with those. A failure may then be for want of a package.
    setup_trouble: SetupTrouble | None = None


class _NewClone(NamedTuple):
    needs: Needs
    empty_submodules: list[str]
    # By path, the text of the `copy` files that were kept out of it.
    copies: dict[str, str]


class Scratch:
    def __init__(
        self,
        source: Agent,
        project: ProjectFile,
        base: str,
        backend: Backend,
        purpose: str,
        is_wanted: Callable[[], bool] = lambda: True,
        landing_of: str | None = None,
        *,
        renews_products: bool = False,
    ) -> None:
        """`base` is a commit in the store. Each `purpose` has its own clone and cache, and runs one job at a time.

        With `renews_products`, a `setup` that builds or generates files runs before every job.
        """
        self._source = source
        self._project = project
        self._base = base
        self._backend = backend
        self._purpose = purpose
        self._is_wanted = is_wanted
        self._renews_products = renews_products
        self._store = Store(source.repo_id)
        others = workspace.chosen_roots(source.repo_id)
        self.workspaces = [root for root in dict.fromkeys([Path(source.main_path), *others]) if root.is_dir()]
        self.cloner = Cloner(source, base, self.workspaces, backend)
        self._user = User(shells.of(source.repo_id, landing_of))
        self.shell = {name: value for name, value in self._user.shell.items() if name in _SHELL_VARIABLES}

    @cached_property
    def dependencies(self) -> dependencies.Dependencies:
        """The user's installed packages."""
        return dependencies.find(self.workspaces)

    @cached_property
    def copy_files(self) -> list[Path]:
        """What the `copy` patterns match in the user's checkout."""
        return sorted(file for pattern in self._copy for file in self.workspaces[0].glob(pattern))

    @cached_property
    def _copy(self) -> tuple[str, ...]:
        return (*self._project.copy, *worktree_include.as_copy_patterns(self._source, self.workspaces[:1]))

    @cached_property
    def _variables(self) -> dict[str, str]:
        return ports.variables_for_check(self._source.repo_id, self._purpose)

    def run(self, tree: str, job: Job, commit: str | None = None) -> Ended:
        """Call this with the store in use. Raises `Abandoned`, `Exceeded` or `SetupTrouble`."""
        commit = commit or self._store.commit(tree, [self._base])
        git_settings = conversions.read(self.workspaces[0], [self._base])
        packages = self._packages_of(tree)
        if self._backend.is_remote:
            with turn(home.path("locks", f"scratch-{self._purpose}"), self._is_wanted):
                return self._run_remotely(commit, packages, job, git_settings)
        if not packages.toolchains:
            with turn(home.path("locks", f"scratch-{self._purpose}"), self._is_wanted):
                return self._run_without_cache(commit, job, git_settings)
        build_cache.forget_unused()
        with turn(build_cache.lock_of(self._cache_name), self._is_wanted):
            # The layer may hold what tools made of the `copy` files, which must go when one is no longer given out.
            identity = repr((self._backend.name, self._project.setup, git_settings, self.copy_files))
            cache = BuildCache(build_cache.folder_of(self._cache_name), identity)
            cache.recover_from(self._place(self._cache_name))
            self._settle(cache)
            if tree != self._base_packages.tree and self._wants_base_run(cache, job):
                with suppress(SetupTrouble, Exceeded):  # The tree may be the one that mends the base.
                    unheard = job._replace(on_line=lambda line: None)
                    self._run_with_cache(cache, self._base, self._base_packages, unheard, git_settings)
                self._settle(cache)
            try:
                return self._run_with_cache(cache, commit, packages, job, git_settings)
            except Exceeded:
                self._settle(cache)  # The run may have filled the disk.
                raise

    @property
    def _cache_name(self) -> str:
        return f"{self._purpose}-{self._source.repo_id}"

    @cached_property
    def _base_packages(self) -> Packages:
        return self._packages_of(self._store.tree_of(self._base))

    def _packages_of(self, tree: str) -> Packages:
        return Packages(self._store, tree, self._project.setup, self._user)

    def _inputs(self, packages: Packages) -> str:
        """A `setup` that was stopped is tried again as soon as a person has allowed it more."""
        config = settings.load()
        return f"{packages.inputs} {self._may_run_setup} {config.pod_registries} {config.pod_hosts}"

    @cached_property
    def _may_run_setup(self) -> bool:
        return approvals.may_run(self._source.repo_id, self._project.setup, is_confined=self._backend.confines)

    def _place(self, name: str) -> Path:
        return home.path("pods" if self._backend.confines else "checks", name).resolve()

    def _needs(self, place: Path, git_settings: Conversions) -> Needs:
        history = self._store.history().path.resolve()
        return Needs(place / "work", place / "home", history, self.shell, self.workspaces, print, git_settings)

    @contextmanager
    def _new_clone(self, commit: str, git_settings: Conversions, *, with_copies: bool) -> Iterator[_NewClone]:
        """A clone with no cache, which is deleted afterwards."""
        place = self._place(self._purpose)
        draft = home.path("checks", f"{self._purpose}.draft").resolve()
        try:
            mirror.remove(place)
            empty_submodules = self.cloner.make(commit, draft, git_settings)
            scratch_clone.copy_untracked(draft / "work", self.workspaces[0], self._copy)
            held.add_private_files(draft / "work")
            copies = {} if with_copies else remote_runs.take_out_copies(draft / "work")
            place.parent.mkdir(0o700, exist_ok=True)
            draft.rename(place)
            yield _NewClone(self._needs(place, git_settings), empty_submodules, copies)
        finally:
            mirror.remove(place)

    def _run_without_cache(self, commit: str, job: Job, git_settings: Conversions) -> Ended:
        with self._new_clone(commit, git_settings, with_copies=True) as new:
            needs = new.needs._replace(dependencies=self.dependencies)
            launch = Launch(needs, settings.load().pod_hosts, partial(installed_packages.with_python_path, needs=needs))
            return self._run_job(launch, job, new.empty_submodules)

    def _run_remotely(self, commit: str, packages: Packages, job: Job, git_settings: Conversions) -> Ended:
        with self._new_clone(commit, git_settings, with_copies=False) as new:
            nothing_installed = self.dependencies._replace(folders=[])
            launches = Launches(new.needs, packages, nothing_installed, is_confined=True)
            run = RemoteRun(
                self._backend, self._project, launches, new.copies, self._user.certificates, self._is_wanted
            )
            code, seconds = run.run(job._replace(variables={**self._variables, **job.variables}))
            return Ended(code, seconds, new.needs.clone, new.empty_submodules)

    def _settle(self, cache: BuildCache) -> None:
        cache.settle(self._base_packages.tree, self._base_packages.listing)

    def _wants_base_run(self, cache: BuildCache, job: Job) -> bool:
        base = self._base_packages
        if not base.toolchains:
            return False
        return cache.wants_base_run(
            base.tree, self._inputs(base), job.command, is_setup_due=self._is_setup_due(cache, base)
        )

    def _is_setup_due(self, cache: BuildCache, packages: Packages) -> bool:
        saved = cache.saved
        if not self._project.setup:
            return False
        if saved.inputs != self._inputs(packages):
            return True
        if saved.passed_without_setup_at is not None:
            is_recent = time.time() - saved.passed_without_setup_at < _SETUP_RETRY_SECONDS
            return not (is_recent and packages.are_installed_in(self.dependencies))
        return not saved.is_installed

    def _run_with_cache(
        self, cache: BuildCache, commit: str, packages: Packages, job: Job, git_settings: Conversions
    ) -> Ended:
        try:
            empty_submodules = self.cloner.update(commit, packages.listing, cache, git_settings)
        except Unreachable:
            raise
        except (GitError, OSError):  # The layer's tree may have been pruned from the store, or its files damaged.
            cache.drop()
            empty_submodules = self.cloner.update(commit, packages.listing, cache, git_settings)
        contents = cache.saved._replace(
            tree=packages.tree,
            checked_out_at=mirror.moment(cache.live.parent),
            inputs=self._inputs(packages),
            commands=list(dict.fromkeys([job.command, *cache.saved.commands]))[:_MOST_COMMANDS],
        )
        place = self._place(self._cache_name)
        needs = self._needs(place, git_settings)
        launches = Launches(needs, packages, self.dependencies, is_confined=self._backend.confines)
        trouble = None
        with cache.moved_to(place):
            if self._is_setup_due(cache, packages):
                contents = contents._replace(is_installed=False, passed_without_setup_at=None)
                try:
                    contents = self._install(packages, launches, contents)
                except SetupTrouble as error:
                    trouble = error
                    contents = contents._replace(made_by_setup=[])
                    self._borrow_instead(trouble, packages, needs.clone, cache.saved)
            elif self._renews_products and contents.is_installed and contents.has_products:
                contents = self._install(packages, launches, contents)
            scratch_clone.copy_untracked(needs.clone, self.workspaces[0], self._copy)
            if self.copy_files:
                contents = contents._replace(had_copies=True)
            held.add_private_files(needs.clone)
            launch = launches.of_job(is_installed=contents.is_installed, registry_hosts=contents.registries)
            ended = self._run_job(launch, job, empty_submodules)
        if trouble and ended.code == 0:
            contents = contents._replace(passed_without_setup_at=time.time())
        borrowed = launch.needs.dependencies.folders if launch.needs.dependencies else []
        seconds_to_pass = ended.seconds if ended.code == 0 else None
        cache.note_run(contents._replace(borrowed=borrowed), self._base_packages.tree, seconds_to_pass)
        return ended._replace(setup_trouble=trouble)

    def _install(self, packages: Packages, launches: Launches, contents: Contents) -> Contents:
        if not self._may_run_setup:
            raise setup_trouble.unapproved()
        project = self._project._replace(copy=self._copy)
        installer = Installer(
            project, self.workspaces[0], packages.listing, self._backend, self._is_wanted, self._variables
        )
        return installer.install(launches, contents)

    def _borrow_instead(self, trouble: SetupTrouble, packages: Packages, clone: Path, saved: Contents) -> None:
        """Make way for the user's installed packages, if they are the right ones. Otherwise this raises."""
        fails_on_base_too = saved.passed_without_setup_at is not None
        if packages.inputs != self._base_packages.inputs and not fails_on_base_too:
            raise trouble
        if not packages.are_installed_in(self.dependencies):
            if fails_on_base_too:
                raise setup_trouble.on_base_too(trouble, self.dependencies.checkout) from None
            raise trouble
        # What `setup` built or generated for the layer's tree would pass for this tree's.
        for name in (*self.dependencies.folders, *saved.made_by_setup):
            if name not in packages.listing.entries and name not in packages.listing.folders:
                build_cache.remove_inside(clone, name)

    def _run_job(self, launch: Launch, job: Job, empty_submodules: Sequence[str]) -> Ended:
        job = job._replace(variables={**self._variables, **job.variables})
        started = time.monotonic()
        code = commands.run(self._backend, launch, job, self._is_wanted).code
        return Ended(code, time.monotonic() - started, launch.needs.clone, empty_submodules)


@contextmanager
def turn(lock_file: Path, is_wanted: Callable[[], bool]) -> Iterator[None]:
    """Hold a lock that any process may ask for. Raises `Abandoned` if it stops being wanted before it is free."""
    with home.open_private(lock_file) as lock:
        while not home.try_lock(lock):
            if not is_wanted():
                raise Abandoned
            time.sleep(0.05)
        yield
