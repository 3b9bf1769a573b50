"""Keys: which address each belongs with, and the commands in config.toml that print them."""

import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from beespace import platforms
from beespace.client import settings
from beespace.protocol.agent_clis import PROVIDER_VARIABLES
from beespace.protocol.errors import Refused

# For each variable that holds a model's key, the variable that holds the address where that key may be sent.
ADDRESS_OF = {key: provider.url for provider in PROVIDER_VARIABLES.values() for key in provider.keys}
# A keychain may first ask its owner.
_COMMAND_SECONDS = 60


class Missing(Refused):
    """Work needs variables that only a person's shell, or a command in config.toml, can give."""

    code = "no_key"


def of_models(shell: Mapping[str, str]) -> dict[str, str]:
    """The models' keys in a shell, and their addresses."""
    return {name: shell[name] for name in (*ADDRESS_OF, *ADDRESS_OF.values()) if shell.get(name)}


def overlaid(older: Mapping[str, str], newer: Mapping[str, str]) -> dict[str, str]:
    """The variables of both shells, with the newer's on top.

    A key stays only with the address that its own shell had, or one provider's key could be sent to another.
    """
    merged = {**older, **newer}
    for address in set(ADDRESS_OF.values()):
        keys = [key for key in ADDRESS_OF if ADDRESS_OF[key] == address]
        shells_with_keys = [shell for shell in (older, newer) if any(shell.get(key) for key in keys)]
        if not shells_with_keys:
            continue
        for name in (*keys, address):
            merged.pop(name, None)
        newest_url = shells_with_keys[-1].get(address)
        for shell in shells_with_keys:
            if shell.get(address) == newest_url:
                merged |= {name: shell[name] for name in (*keys, address) if shell.get(name)}
    return merged


def from_command(name: str, environment: Mapping[str, str]) -> str:
    """What the command in `key_commands` prints for a variable."""
    setting = f"key_commands.{name}"
    output = output_of(setting, settings.load().key_commands[name], environment, Path("/"))
    value = os.fsdecode(output).strip()
    if not value or not value.isprintable():
        raise Missing(f"{setting} in config.toml must print the value alone, on one line. Try it in a terminal.")
    return value


def output_of(setting: str, line: str, environment: Mapping[str, str], directory: Path) -> bytes:
    """Run a setting's shell line. Either of its streams may hold a key, so no error quotes them."""
    with subprocess.Popen(
        ["/bin/sh", "-c", line],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            platforms.signal_group(process.pid, signal.SIGKILL)
            raise Missing(
                f"{setting} in config.toml gave no answer in {_COMMAND_SECONDS}s. Try it in a terminal."
            ) from None
    if process.returncode:
        raise Missing(f"{setting} in config.toml ended with exit code {process.returncode}. Try it in a terminal.")
    return output
