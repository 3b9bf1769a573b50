"""Running Beespace's own modules as programs."""

import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from beespace.git import configuration
from beespace.git import variables as git_variables
from beespace.sandbox.interface import Reader, ReaderExit, ReaderNeeds

# After `pip install --user`, Python would look for Beespace under HOME, which is another folder in a pod.
PYTHON_VARIABLES = {"PYTHONUSERBASE": site.getuserbase()} if site.ENABLE_USER_SITE else {}
_COMPLAINT_BYTES = 300
_WITHOUT_USERS_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}


def arguments(module: str, python: str = sys.executable) -> list[str]:
    """With -P, nothing is imported from the current folder."""
    return [python, "-P", "-m", module]


def run_reader_unconfined(
    needs: ReaderNeeds, reader: Reader, stdout: IO[bytes], variables: Mapping[str, str]
) -> ReaderExit:
    """For a clone whose git settings no stranger has written. `variables` are added to those that git gets.

    A stranger may have written its attributes. No filter that those name may run in the clone, among their scripts.
    """
    if needs.conversions:
        filters = configuration.as_variables(needs.conversions.filters_from_checkout())
    else:
        filters = _WITHOUT_USERS_SETTINGS
    checkout = needs.conversions.checkout if needs.conversions else None
    environment = {**git_variables.anchored(git_variables.current(), checkout), **filters, **variables}
    return run_reader(reader, stdout, wrapper=[], directory=needs.clone, variables=environment)


def run_reader(
    reader: Reader, stdout: IO[bytes], *, wrapper: Sequence[str], directory: Path, variables: Mapping[str, str]
) -> ReaderExit:
    """`wrapper` is the start of the command line. The folder and the variables are those of its first program."""
    with tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.run(
                [*wrapper, *arguments(reader.module), *reader.arguments],
                cwd=directory,
                env=variables,
                input=reader.stdin,
                stdout=stdout,
                stderr=stderr,
                timeout=reader.seconds,
            )
        except subprocess.TimeoutExpired:
            return ReaderExit(None, "")
        stderr.seek(max(stderr.tell() - _COMPLAINT_BYTES, 0))
        return ReaderExit(process.returncode, stderr.read().decode(errors="replace").strip())
