"""What git ignores in a checkout."""

import os

from beespace.git.runner import Runner, fields, output_of


def ignored_paths(git: Runner) -> list[str]:
    """A folder stands for all that is in it."""
    listed = fields(output_of(git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")))
    # git also lists a folder that merely holds nothing but ignored files so far.
    asked = os.fsencode("".join(f"{path}\0" for path in listed if path.endswith("/")))
    folders = set(fields(os.fsdecode(git("check-ignore", "-z", "--stdin", stdin=asked).stdout)) if asked else [])
    return [path.rstrip("/") for path in listed if path in folders or not path.endswith("/")]
