"""A real Gitea. It runs with no network, on a socket file, and its front serves it on loopback under a subpath."""

import base64
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support import bubblewrap, until
from tests.support.forges import AUTHOR, OWNER, USERS, WRITER, installed
from tests.support.forges.front import Answer, Front
from tests.support.forges.hosted import Hosted, Pull

_SUBPATH = "/forge"
_OF_ONE_HOP = ("connection", "content-length", "transfer-encoding")
_SETTINGS = """\
WORK_PATH = {folder}
RUN_USER = git
[server]
PROTOCOL = http+unix
HTTP_ADDR = {folder}/socket
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""


class GiteaServer:
    password = "dummy-password-1"

    def __init__(self):
        self._program = installed("bin/gitea")
        self._bwrap = bubblewrap()
        # Not among pytest's folders, as a socket's path may have only about 100 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        self.front = Front(self._forward)
        self.url = self.front.url + _SUBPATH
        self.tokens = {}
        self._process = None

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.front.__exit__()
        if self._process:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def api(self, method, path, body=None, user=OWNER, expect=range(200, 300)):
        login = base64.b64encode(f"{user}:{self.password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        answer = self.send(method, f"/api/v1{path}", headers, None if body is None else json.dumps(body))
        assert answer.status in expect, answer
        return json.loads(answer.body or "null")

    def _start(self):
        (self.folder / "app.ini").write_text(_SETTINGS.format(folder=self.folder, url=self.url))
        script = (
            '"$@" migrate && "$@" admin user create --admin --username root --email root@example.invalid '
            f'--password {self.password} --must-change-password=false && exec "$@" web'
        )
        # Gitea refuses to run as root. With process ids of its own, nothing that it starts can outlive it.
        sandbox = [self._bwrap, "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000"]
        sandbox += ["--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        sandbox += ["--bind", self.folder, self.folder, "--chdir", self.folder]
        home = str(self.folder)
        (self.folder / "passwd").write_text(f"git:x:1000:1000::{home}:/bin/sh\n")
        sandbox += ["--ro-bind", self.folder / "passwd", "/etc/passwd"]
        with (self.folder / "output").open("w") as output:
            self._process = subprocess.Popen(
                [*sandbox, "sh", "-c", script, "sh", self._program, "--config", self.folder / "app.ini"],
                env={"PATH": f"{self._program.parent}:{os.defpath}", "HOME": home, "TMPDIR": home, "USER": "git"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        until(self._is_up, 120)
        for user in USERS:
            account = {"username": user, "email": f"{user}@example.invalid", "password": self.password}
            self.api("POST", "/admin/users", account | {"must_change_password": False}, "root")
            token = self.api("POST", f"/users/{user}/tokens", {"name": "tests", "scopes": ["all"]}, user)
            self.tokens[user] = token["sha1"]

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "output").read_text()
        try:
            return self.send("GET", "/api/v1/version", {}, None).status == 200
        except OSError:
            return False

    def _forward(self, request):
        if not request.path.startswith(f"{_SUBPATH}/"):
            return Answer(404)
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _OF_ONE_HOP}
        return self.send(request.method, request.target.removeprefix(_SUBPATH), headers, request.body or None)

    def send(self, method, target, headers, body):
        with closing(http.client.HTTPConnection("127.0.0.1")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.folder / "socket"))
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            headers = {name: value for name, value in response.getheaders() if name.lower() not in _OF_ONE_HOP}
            return Answer(response.status, response.read(), headers)


class GiteaRepository(Hosted):
    kind = "gitea"
    token_variable = "GITEA_TOKEN"

    @classmethod
    def new(cls, server):
        repository = cls(server)
        server.api("POST", "/user/repos", {"name": repository.name, "default_branch": "main"})
        for user in (AUTHOR, WRITER):
            repository.api("PUT", f"/collaborators/{user}", {"permission": "write"})
        return repository

    def api(self, method, path, body=None, user=None, **options):
        return self.server.api(
            method, f"/repos/{self.owner}/{self.name}{path}", body, user or self._administrator, **options
        )

    @property
    def _administrator(self):
        return AUTHOR if self.owner == AUTHOR else OWNER

    def transfer(self, organisation):
        self.api("POST", "/transfer", {"new_owner": organisation})
        self.clone_url = self.clone_url.replace(f"/{self.owner}/", f"/{organisation}/")
        self.owner = organisation

    def protect(self, approvals=0, checks=()):
        rule = {"rule_name": "main", "required_approvals": approvals}
        rule |= {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        rule |= {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": [OWNER]}
        self.api("POST", "/branch_protections", rule)

    def fork(self):
        self._await_branch("main")
        self.api("DELETE", f"/collaborators/{AUTHOR}")
        self.api("POST", "/forks", {}, AUTHOR)
        return GiteaRepository(self.server, AUTHOR, self.name)

    def commit(self, branch, files, start=None, message="Change files"):
        changes = [
            {"operation": "upload", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        request = {"branch": start or branch, "new_branch": branch, "files": changes, "message": message}
        user = WRITER if self.owner == OWNER and branch != "main" else self.owner
        commit = self.api("POST", "/contents", request, user)["commit"]["sha"]
        self._await_branch(branch)
        return commit

    def pull_requests(self):
        listed = self.api("GET", "/pulls?state=all&sort=oldest&limit=50", expect=(200, 404))
        if not isinstance(listed, list):  # An empty repository has no such page.
            return []
        return [
            Pull(
                pull["number"],
                "merged" if pull["merged"] else pull["state"],
                pull["title"],
                pull["body"],
                pull["head"]["label"],
                pull["head"]["sha"],
            )
            for pull in sorted(listed, key=lambda pull: pull["number"])
        ]

    def report_ci(self, commit, state, name="tests", log=None):
        states = {"pending": "pending", "passed": "success", "failed": "failure"}
        self.api("POST", f"/statuses/{commit}", {"context": name, "state": states[state], "description": log or ""})

    def review(self, number, verdict, body="See the comments.", by=WRITER, comments=()):
        events = {"approved": "APPROVED", "changes_requested": "REQUEST_CHANGES", "commented": "COMMENT"}
        lines = [{"path": path, "new_position": line, "body": text} for path, line, text in comments]
        self.api("POST", f"/pulls/{number}/reviews", {"event": events[verdict], "body": body, "comments": lines}, by)

    def merge(self, number, style="merge"):
        # Gitea answers 405 until it has worked out, in the background, that there is no conflict.
        request = {"Do": style, "force_merge": True}
        until(lambda: self.api("POST", f"/pulls/{number}/merge", request, expect=(200, 405)) is None, 60)

    def close(self, number):
        self.edit(number, state="closed")

    def edit(self, number, **fields):
        self.api("PATCH", f"/issues/{number}", fields)

    def open_issue(self, title, body="", labels=()):
        known = {label["name"]: label["id"] for label in self.api("GET", "/labels")}
        for name in set(labels) - set(known):
            known[name] = self.api("POST", "/labels", {"name": name, "color": "#cccccc"})["id"]
        issue = {"title": title, "body": body, "labels": [known[name] for name in labels]}
        return self.api("POST", "/issues", issue)["number"]

    def issue_state(self, number):
        return self.api("GET", f"/issues/{number}")["state"]

    def _await_branch(self, branch):
        """Gitea takes note of a repository's first push in the background."""
        until(lambda: not self.api("GET", "")["empty"])
        until(lambda: "commit" in self.api("GET", f"/branches/{branch}", expect=(200, 404)))
