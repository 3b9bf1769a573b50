"""What `.ci/cluster` runs, as root in new namespaces: `main.py FOLDER UID GID COMMAND…`."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import image

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
# The cluster's root is this user of the machine, so it can change none of the machine's settings or cgroups.
FIRST_ID = 200_000
CLONE_NEWUSER = 0x10000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
PATIENCE_SECONDS = 300


def start_node(folder):
    """Returns the id of the process that runs `node.sh`."""
    has_namespace, say_has_namespace = os.pipe()
    is_mapped, say_is_mapped = os.pipe()
    if pid := os.fork():
        os.close(say_has_namespace)
        assert os.read(has_namespace, 1), "There are no user namespaces here."
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{pid}/{name}").write_text(f"0 {FIRST_ID} 65536\n")
        os.write(say_is_mapped, b".")
        return pid
    return become_node(folder, say_has_namespace, is_mapped)


def become_node(folder, say_has_namespace, is_mapped):
    if ctypes.CDLL(None).unshare(CLONE_NEWUSER):
        os._exit(1)
    os.write(say_has_namespace, b".")
    os.read(is_mapped, 1)
    os.setgroups([])
    os.setgid(0)
    os.setuid(0)
    os.chdir(folder)
    namespaces = ["--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    os.execve("/usr/bin/unshare", ["unshare", *namespaces, "bash", "rig/node.sh"], {"PATH": "/usr/sbin:/usr/bin"})


def main(folder, uid, gid, *command):
    folder = Path(folder)
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"mode=755,uid={FIRST_ID}", "cluster", folder], check=True)
    # The cluster's root may have no way into the checkout.
    for name, source in {"programs": ROOT / ".deps/cluster", "rig": HERE, "deploy": ROOT / "deploy"}.items():
        (folder / name).mkdir()
        subprocess.run(["mount", "--bind", source, folder / name], check=True)

    node = start_node(folder)
    image.write(ROOT, folder / "images.draft")
    (folder / "images.draft").rename(folder / "images.tar")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (folder / "ready").exists():
        if os.waitpid(node, os.WNOHANG)[0] or time.monotonic() > deadline:
            sys.exit("The cluster did not start.")
        time.sleep(0.1)
    variables = {**os.environ, "BEESPACE_TEST_CLUSTER": str(folder)}
    return subprocess.run(command, env=variables, user=int(uid), group=int(gid)).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
