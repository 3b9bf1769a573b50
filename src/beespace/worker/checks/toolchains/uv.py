"""Python projects on uv."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from beespace import platforms
from beespace.worker.checks.toolchains import addresses
from beespace.worker.checks.toolchains.interface import Place, Registries, Stage
from beespace.worker.checks.toolchains.lending import Lender
from beespace.worker.checks.toolchains.user import User, as_toml, read_toml

_CACHE_IN_POD = Path(".cache/uv")
_PASSED = (
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY"),
    *("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_PYTHON_PREFERENCE", "UV_EXCLUDE_NEWER"),
)
# With other values for these, uv would take the user's lock file for outdated, or not trust their registry.
_SETTINGS = (
    *("index", "index-url", "extra-index-url", "index-strategy", "exclude-newer", "resolution", "prerelease"),
    *("native-tls", "system-certs", "python-preference"),
)
# This reads requirements from stdin, and writes nothing to the user's folders.
_RESOLVING = ("uv", "pip", "compile", "-", "--no-header", "--no-cache", "--no-python-downloads")
_LOCKED = re.compile(r'(?m)^name = "([a-z0-9][a-z0-9-]*)"\r?\nversion = "(\w[\w.+!]*)"')
# uv notes the address that each file came from, and that may have a login or a signature in it.
_ADDRESS = re.compile(rb"https?://[!-~]+")
# An index may keep a file under its hash, and that is no token.
_HASH = re.compile(r"/[0-9a-f]{56,}(?=/)")
_ORIGIN = re.compile(rb"https?://[\w.:-]+/")


class Uv:
    program = "uv"
    runtimes: Sequence[str] = ()
    marks: Sequence[str] = ("uv.lock",)
    lock_name = "uv.lock"
    input_names: Sequence[str] = ("uv.lock", "pyproject.toml", "uv.toml", ".python-version", "setup.py", "setup.cfg")
    fetches_as_it_builds = False

    def passes(self, variable: str) -> bool:
        return variable in _PASSED

    def variables(self, user: User, place: Place) -> dict[str, str]:
        # Through a hard link, a test that changes an installed file would change the cache's copy too.
        variables = {"UV_LINK_MODE": "clone" if platforms.can_clone_files() else "copy"}
        if place.is_confined and _pythons(user).is_dir():
            variables["UV_PYTHON_INSTALL_DIR"] = str(_pythons(user))
        if place.stage is Stage.AFTER_SETUP and place.is_offline:
            variables["UV_OFFLINE"] = "1"
        if any(Path(name).name == ".venv" for name in place.borrowed):
            # That folder is the user's own. A pod can't write to it, and anything else must not.
            if place.is_confined:
                variables["UV_NO_SYNC"] = "1"
            else:
                variables["UV_PROJECT_ENVIRONMENT"] = str(place.home / "venv")
        return variables

    def installations(self, user: User) -> list[Path]:
        return [_pythons(user)]

    def registries(self, user: User) -> Registries:
        chosen = {name: value for name, value in _settings(user).items() if name in _SETTINGS}
        text = addresses.without_logins(as_toml(chosen))
        indexes = user.ask(*_RESOLVING, "--offline", "--emit-index-url")
        passed = " ".join(user.shell.get(name, "") for name in _PASSED)
        return Registries(addresses.urls_in(f"{text} {indexes} {passed}"), {".config/uv/uv.toml": text})

    def downloads(self, user: User) -> list[str]:
        urls = []
        for note in itertools.islice(_cache(user).glob("wheels-v*/pypi/*/*.*"), 20):
            if note.suffix in (".http", ".msgpack") and (origin := _ORIGIN.search(note.read_bytes())):
                urls.append(origin[0].decode())
        if urls:
            return urls
        # Any package would do. This one is in every copy of the public index, and nothing of it is built or installed.
        locking = [*_RESOLVING, "--no-deps", "--only-binary=:all:", "--format=pylock.toml"]
        return addresses.urls_in(user.run(locking, stdin="pip", variables={"UV_HTTP_RETRIES": "0"}))

    def lend(self, user: User, locks: str, lender: Lender) -> None:
        cache = _cache(user)
        indexes = [*cache.glob("wheels-v*/pypi"), *cache.glob("wheels-v*/index/*")]
        for index, (name, version) in itertools.product(indexes, set(_LOCKED.findall(locks))):
            for wheel in (index / name).glob(f"{version}-*"):
                if wheel.is_symlink():
                    _lend_wheel(cache, wheel, lender)

    def is_outdated(self, project: Path, lock: str) -> bool:
        locked = set(_LOCKED.findall(lock))
        names = {name for name, _ in locked}
        for folder in project.glob(".venv/lib/*/site-packages/*.dist-info"):
            name, _, version = folder.stem.rpartition("-")
            name = re.sub(r"[_.]+", "-", name).lower()
            if name in names and (name, version) not in locked:
                return True
        return False


def _lend_wheel(cache: Path, wheel: Path, lender: Lender) -> None:
    """`wheel` is a link to the unpacked files. Beside it is a note of where they came from, which uv goes by."""
    note = wheel.with_name(f"{wheel.name}.http")
    unpacked = wheel.resolve()
    if not note.is_file() or unpacked.parent.parent != cache.resolve() or _names_a_login(note):
        return
    archive = _CACHE_IN_POD / unpacked.parent.name / unpacked.name
    name_of_note = _CACHE_IN_POD / note.relative_to(cache)
    if not lender.has(name_of_note):
        lender.copy(unpacked, archive)
    if lender.has(archive):
        lender.link(_CACHE_IN_POD / wheel.relative_to(cache), archive)
        lender.copy(note, name_of_note)


def _names_a_login(note: Path) -> bool:
    for found in _ADDRESS.findall(note.read_bytes()):
        address = found.decode()
        folder = _HASH.sub("", address).rpartition("/")[0] + "/"
        if re.search(r"://[^/]*@|\?.*=", address) or addresses.without_logins(folder) != folder:
            return True
    return False


def _settings(user: User) -> dict[str, object]:
    return read_toml(Path("/etc/uv/uv.toml")) | read_toml(user.config_home / "uv/uv.toml")


def _cache(user: User) -> Path:
    named = user.ask("uv", "cache", "dir", "--color=never").strip()
    return Path(named) if os.path.isabs(named) else user.cache_home / "uv"


def _pythons(user: User) -> Path:
    return user.folder("UV_PYTHON_INSTALL_DIR", user.data_home / "uv/python")
