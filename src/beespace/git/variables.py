"""The environment that git is run in: this process's own or, in the background process, a person's shell."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

# git sets these for its hooks and filters. They would point every command at that one repository.
LOCATING = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
# These would change what the paths in our own commands mean.
_PATH_MATCHING = tuple(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE"))
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")

_source: ContextVar[Callable[[], Mapping[str, str]]] = ContextVar("source", default=lambda: os.environ)


def current() -> dict[str, str]:
    return {name: value for name, value in _source.get()().items() if name not in (*LOCATING, *_PATH_MATCHING)}


def anchored(environment: Mapping[str, str], checkout: str | None) -> dict[str, str]:
    """For a program that starts among a stranger's files, where an entry such as `./bin` or an empty one would lead.

    Each such entry of a search path then leads into the person's `checkout` or, with none, is dropped.
    """
    anchored_environment = dict(environment)
    for name in environment.keys() & _SEARCH_PATHS:
        folders = [os.path.join(checkout or "", entry) for entry in environment[name].split(os.pathsep)]
        if environment[name] and (absolute := [folder for folder in folders if os.path.isabs(folder)]):
            anchored_environment[name] = os.pathsep.join(absolute)
        else:
            del anchored_environment[name]
    return anchored_environment


@contextmanager
def taken_from(source: Callable[[], Mapping[str, str]]) -> Iterator[None]:
    """Within this, and in this thread, `source` is asked anew for each command."""
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)
