"""The test cluster's images, made of this machine's files with no builder and no registry.

The full one has what `deploy/Dockerfile` gives, at the same places: Beespace, git, a shell and Claude Code.
"""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

FULL = "localhost/beespace:test"
# A shell and little else. The runtime also holds each pod's namespaces open with it.
BARE = "localhost/bare:test"
_BASICS = "sh sleep"
_TOOLS = (
    "basename bash cat chmod cp cut date dirname env find git grep head id ln ls mkdir mv printenv ps rm sed seq setsid"
    " sort tail tee touch tr uname wc which"
)
# The worker's, and the tests'. A pod imports none of these.
_UNNEEDED = re.compile(
    r"playwright|kingfisher|mypy|.*__mypyc|sqlalchemy|psycopg|jsonschema_rs|schemathesis|pip|_?_?editable"
)
_GIT_PROGRAMS = Path("/usr/lib/git-core")


class Layer:
    def __init__(self, tar):
        self._tar = tar
        self._names = set()

    def add(self, source, name=None, skip=lambda name: False):
        def as_roots(member):
            if skip(member.name):
                return None
            member.uid = member.gid = 0
            member.mode |= 0o555 if member.mode & 0o100 else 0o444
            return member

        name = str(name or source).lstrip("/")
        if name not in self._names:
            self._names.add(name)
            self._tar.add(os.path.realpath(source), name, filter=as_roots)

    def write(self, name, text="", link=None, mode=0o644):
        member = tarfile.TarInfo(name)
        member.size, member.mode = len(text), mode
        if link:
            member.type, member.linkname = tarfile.SYMTYPE, link
        self._tar.addfile(member, io.BytesIO(text.encode()))

    def add_libraries(self, programs, moved=lambda path: path):
        listed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
        for library in set(re.findall(r"(?m)^\s+(?:\S+ => )?(/\S+) \(", listed)):
            self.add(library, moved(os.path.normpath(library)))

    def add_programs(self, names):
        programs = {name: shutil.which(name, path="/usr/bin") for name in names.split()}
        for name, program in programs.items():
            self.add(program, f"usr/bin/{name}")
        self.add_libraries(programs.values())


def fill_bare(layer):
    layer.write("bin", link="usr/bin")
    layer.write("etc/passwd", "root:x:0:0::/:/bin/sh\nagent:x:1000:1000::/tmp:/bin/sh\n")
    layer.add_programs(_BASICS)


def fill_full(layer, root):
    fill_bare(layer)
    layer.add_programs(_TOOLS)
    layer.add(_GIT_PROGRAMS)

    # The checkout may lie in /tmp, which a pod has an empty one of.
    def moved(path):
        is_of_python = sys.base_prefix != "/usr" and Path(path).is_relative_to(os.path.realpath(sys.base_prefix))
        return f"/opt/python/{os.path.relpath(path, os.path.realpath(sys.base_prefix))}" if is_of_python else path

    python = os.path.realpath(sys.executable)
    standard = Path(os.path.realpath(sysconfig.get_path("stdlib")))
    layer.add(python, moved(python))
    layer.add(standard, moved(str(standard)), skip=lambda name: name.endswith(("site-packages", "/test")))
    layer.add_libraries([python, *standard.glob("lib-dynload/*.so")], moved)
    layer.write("opt/beespace/pyvenv.cfg", f"home = {os.path.dirname(moved(python))}\n")
    layer.write("opt/beespace/bin/python", link=moved(python))
    packages = f"opt/beespace/lib/{standard.name}/site-packages"
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not _UNNEEDED.match(package.name):
            layer.add(package, f"{packages}/{package.name}")
    layer.add(root / "src/beespace", f"{packages}/beespace")

    claude = root / ".deps/agent-clis/node_modules/.bin/claude"
    if claude.exists():
        layer.add(claude, "usr/local/bin/claude")
        layer.add_libraries([claude], moved)


def write(root, target):
    """One archive with both images, as `docker save` would write it."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", root / "src"], check=True)
    manifest = []
    with tarfile.open(target, "w") as archive:
        for number, (name, fill) in enumerate({BARE: fill_bare, FULL: lambda layer: fill_full(layer, root)}.items()):
            with tempfile.NamedTemporaryFile(dir=target.parent) as file:
                with tarfile.open(file.name, "w") as tar:
                    fill(Layer(tar))
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                archive.add(file.name, f"{number}.tar")
            config = {
                "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                "os": "linux",
                "config": {"Cmd": ["sleep", "86400"], "Env": ["PATH=/usr/local/bin:/usr/bin", "OF_IMAGE=yes"]},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
            }
            Layer(archive).write(f"{number}.json", json.dumps(config))
            manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": [f"{number}.tar"]})
        Layer(archive).write("manifest.json", json.dumps(manifest))
