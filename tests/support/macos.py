"""A scratch user on a Mac, for which Linux stands in."""

import shutil
import sysconfig
import venv
from pathlib import Path

from tests.support.machines import OUR_PROGRAMS, SCRIPTS, Machine

PROGRAM = Path(__file__).with_name("macos_program.py")


class Mac(Machine):
    """Its Beespace home is in the usual place, which has a space. That and its long TMPDIR lie behind a link.

    Its Python loads `macos_program.py`, and so does every Python that Beespace starts from that one.
    """

    launcher = None

    def __init__(self, folder):
        super().__init__(folder / "private")
        linked = folder / "linked"
        linked.symlink_to(self.folder)
        scratch = linked / "var/folders/zz" / ("x" * 30) / "T"
        scratch.mkdir(parents=True)
        self.home = linked / "Library/Application Support/beespace"
        self.home.parent.mkdir(parents=True)
        del self.environment["BEESPACE_HOME"]
        self.environment |= {"HOME": str(linked), "TMPDIR": f"{scratch}/"}
        self.scripts = _make_python(folder / "python")


def _make_python(prefix):
    """A virtual environment with the packages of this one. Returns its folder of programs."""
    venv.create(prefix, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    shutil.copy(PROGRAM, packages)
    loading = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r}); import {PROGRAM.stem}\n"
    (packages / "macos.pth").write_text(loading)
    for name in OUR_PROGRAMS:
        _first_line, _, code = (SCRIPTS / name).read_text().partition("\n")
        (prefix / "bin" / name).write_text(f"#!{prefix}/bin/python\n{code}")
        (prefix / "bin" / name).chmod(0o755)
    return prefix / "bin"
