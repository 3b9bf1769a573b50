"""The real bd, on a MySQL server behind a relay that turns Dolt's own calls into no-ops."""

import json
import re
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import ROOT, lacking, until

BIN = ROOT / ".deps/bd/bin"

_REWRITES = [
    (rb"(?is)^\s*CALL\s+DOLT_\w+\(\s*\)\s*$", rb"DO 0"),
    (rb"(?is)^\s*CALL\s+DOLT_\w+\((.*)\)\s*$", rb"DO \1"),
    (rb"(?i)\bDOLT_HASHOF\([^)]*\)", rb"'0'"),
    (rb"(?i)\bactive_branch\(\)", rb"'main'"),
    (rb"(?i)\b(FROM|INTO)\s+(dolt_(?:ignore|status|log|remotes|branches))\b", rb"\1 stub.\2"),
    (rb"(?i)CREATE INDEX IF NOT EXISTS", rb"CREATE INDEX"),
]
_DOLT_TABLES = """
create database stub; use stub;
create table dolt_ignore(pattern varchar(255) primary key, ignored bool);
create table dolt_status(table_name text, staged bool, status text);
create table dolt_remotes(name text, url text);
create table dolt_branches(name text);
create table dolt_log(commit_hash text, committer text, email text, date datetime, message text)
"""
_QUERY_COMMANDS = (b"\x03", b"\x16")


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with socket.socket(socket.AF_UNIX) as upstream, suppress(OSError):
            upstream.connect(self.server.upstream)
            threading.Thread(target=self._answers, args=(upstream,), daemon=True).start()
            while len(header := self.rfile.read(4)) == 4:
                packet = self.rfile.read(int.from_bytes(header[:3], "little"))
                if header[3] == 0 and packet[:1] in _QUERY_COMMANDS:
                    query = packet[1:]
                    for pattern, replacement in _REWRITES:
                        query = re.sub(pattern, replacement, query)
                    packet = packet[:1] + query
                upstream.sendall(len(packet).to_bytes(3, "little") + header[3:] + packet)
            upstream.shutdown(socket.SHUT_RDWR)

    def _answers(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(65536):
                self.connection.sendall(data)


class _RelayServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def dolt_stand_in():
    """Gives the port."""
    if not (BIN / "bd").exists():
        lacking("bd", "run .ci/install-bd")
    folder = Path(tempfile.mkdtemp(prefix="mysql-"))  # Short, as a socket's path must be.
    mysqld = [BIN / "mysqld", "--no-defaults", "--user=root", f"--datadir={folder}/data"]
    options = ["--skip-networking", "--mysqlx=OFF", "--sql-mode=", "--skip-log-bin", "--default-time-zone=+00:00"]
    options += [
        "--collation-server=utf8mb4_0900_bin",
        "--innodb-flush-log-at-trx-commit=2",
        f"--socket={folder}/socket",
    ]
    client = [BIN / "mysql", "--no-defaults", "-S", folder / "socket", "-uroot", "-e"]
    subprocess.run([*mysqld, "--initialize-insecure"], check=True, capture_output=True)
    server = subprocess.Popen([*mysqld, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        until(lambda: subprocess.run([*client, "select 1"], capture_output=True).returncode == 0, 90)
        subprocess.run([*client, _DOLT_TABLES], check=True)
        with _RelayServer(("127.0.0.1", 0), _Relay) as relay:
            relay.upstream = str(folder / "socket")
            threading.Thread(target=relay.serve_forever, daemon=True).start()
            yield relay.server_address[1]
            relay.shutdown()
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(folder)


def install(machine, port):
    (machine.bin / "bd").symlink_to(BIN / "bd")
    variables = {"BEADS_DOLT_AUTO_START": "0", "BEADS_DOLT_SERVER_PORT": str(port), "BD_DISABLE_METRICS": "1"}
    machine.environment |= variables


def start_database(place):
    """Give a repository a database of its own, and return the prefix of its ids."""
    prefix = f"x{uuid.uuid4().hex[:6]}"
    plain(
        place, "init", "-p", prefix, "--server-port", place.environment["BEADS_DOLT_SERVER_PORT"], "--skip-hooks", "-q"
    )
    return prefix


def plain(place, *arguments, **options):
    return place.run(*arguments, program=place.machine.bin / "bd", **options)


def shown(place, issue_id):
    return json.loads(plain(place, "show", issue_id, "--json").stdout)[0]
