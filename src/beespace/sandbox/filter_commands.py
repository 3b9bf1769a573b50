"""How a pod's git asks for one of the user's filters, and what is then run outside the pod."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from beespace.git.conversions import COMMAND_KINDS

# By name, each with its `clean`, `smudge`, `process` and `required`.
Filters = Mapping[str, Mapping[str, str]]


def handing_out(filters: Filters, client: Sequence[str]) -> dict[str, str]:
    """Settings with which a pod's git runs `client KIND NAME [PATH]` in place of each filter."""
    settings = {}
    for name, keys in filters.items():
        for key, value in keys.items():
            is_command = key in COMMAND_KINDS and value
            settings[f"filter.{name}.{key}"] = _client_command(client, key, name) if is_command else value
    return settings


def users_own(filters: Filters, kind: str, name: str, path: str = "") -> str:
    """The user's own command for a pod's request. Raises unless git could have made that request."""
    if kind not in COMMAND_KINDS or path.startswith(("/", "-")) or {"..", ".git"} & set(PurePosixPath(path).parts):
        raise ValueError("git asks for no such thing")
    command = filters[name][kind]
    if kind == "process":
        return command
    return re.sub("%[%f]", lambda match: "%" if match[0] == "%%" else shlex.quote(path), command)


def _client_command(client: Sequence[str], kind: str, name: str) -> str:
    """Except for a `process`, git puts the file's path in place of %f."""
    command = shlex.join([*client, kind, name])
    if kind == "process":
        return command
    return command.replace("%", "%%") + " %f"
