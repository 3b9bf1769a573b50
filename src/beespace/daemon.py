"""The background process: an embedded hub on loopback, and this machine's worker.

It says on stdout whether it came up, and then lets go of that pipe.
"""

# ruff: noqa: E402
import gc

# At the default, collections take a quarter of the time of the imports below. The server lowers this again.
gc.set_threshold(20_000)

import hmac
import json
import logging
import logging.handlers
import os
import socket
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from io import TextIOWrapper

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from beespace import home, protocol
from beespace.beads import blanking
from beespace.client import background, connection, credentials, joining, settings, shells, teams
from beespace.hub.conflicts import restarts
from beespace.hub.identity import owner
from beespace.hub.runtime.call import Kind
from beespace.hub.runtime.clock import system_clock
from beespace.hub.store.database import Database
from beespace.protocol.errors import BeespaceError, Forbidden, Invalid, Unavailable
from beespace.sandbox import exit_actions
from beespace.server.admin import automatic_backups, databases
from beespace.server.admin.backup_schedule import BackupSchedule
from beespace.server.api import requests
from beespace.server.api.app import create_app
from beespace.server.api.guards import Site
from beespace.server.api.server import Server
from beespace.worker import notifications
from beespace.worker.loop import Worker
from beespace.worker.secrets import locating, screening

log = logging.getLogger("beespace")

_HAS_SERVED = "has-served"


def main() -> None:
    for name in background.MALLOC_VARIABLES:  # They are not meant for child processes.
        os.environ.pop(name, None)
    try:
        if _take_over():
            _start_log()
            with databases.opened(databases.own_url(), is_own=True) as database:
                _serve(database)
        else:
            _report({})
    except BeespaceError as error:
        log.error("%s", error)
        _report(error.as_json())
        _raise_alarm(error.message)
        sys.exit(1)
    except Exception as error:
        log.exception("The background process failed")
        _raise_alarm(f"{error}. See {background.log_file()}.")
        raise


def _raise_alarm(cause: str) -> None:
    """A hook fails in silence, so the desktop is told, once in each outage. Deleting works on a full disk too."""
    with suppress(OSError):
        if not background.find():
            home.path(_HAS_SERVED).unlink()
            notifications.show_on_desktop("Beespace can't run, so no work is being saved", cause)


def _take_over() -> bool:
    """Become the one background process, as soon as the last has ended. False if another is serving."""
    lock = home.open_private(background.life_lock())
    deadline = time.monotonic() + background.PATIENCE_SECONDS
    while not home.try_lock(lock):
        if background.find():
            return False
        if time.monotonic() > deadline:
            raise Unavailable("An earlier background process has not ended yet. Try again in a moment.")
        time.sleep(0.02)
    os.dup(lock.fileno())  # Held until this process is gone.
    return True


def _serve(database: Database) -> None:
    port = settings.load().port
    automatic_backups.migrate(database, is_own=True)
    _admit_user(database)
    with database.writing() as db:
        restarts.suspend_notices(db, system_clock())
    hub = databases.hub_on(database)
    listener = _listen(port)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def orphaned() -> None:
        log.warning("The home folder is gone")
        server.should_exit = True

    def ready() -> None:
        serving.enter_context(background.announce(url))
        log.info("Serving on %s", url)
        with suppress(OSError):
            home.touch(home.path(_HAS_SERVED))
        _report({})
        alert = partial(notifications.show_on_desktop, "Beespace cannot back up its hub")
        serving.enter_context(BackupSchedule(database, is_own=True, alert=alert).running())
        worker = Worker(url, on_orphaned=orphaned)
        serving.callback(worker.stop)
        threading.Thread(target=worker.run, name="worker", daemon=True).start()

    serving = ExitStack()
    app = create_app(hub, Site())
    app.router.routes.insert(0, Route(protocol.PREFIX + shells.OPERATION, _receive_shell, methods=["POST"]))
    app.router.routes.insert(1, Route(protocol.PREFIX + connection.SCREENING, _screen, methods=["POST"]))
    app.router.routes.insert(2, Route(protocol.PREFIX + blanking.OPERATION, _locate_secrets, methods=["POST"]))
    server = Server(hub, app, on_ready=ready, on_stop=serving.close)
    exit_actions.run_when_terminated()  # The server passes the signal on once it has stopped.
    server.run([listener])


def _admit_user(database: Database) -> None:
    hashes = {
        Kind.MACHINE: protocol.token_hash(credentials.ensure_owner_token("machine")),
        Kind.PERSON: protocol.token_hash(credentials.ensure_owner_token("person")),
    }
    with database.writing() as db:
        owner.admit_owner(db, system_clock(), joining.user_name(), f"{socket.gethostname()}:{home.folder()}", hashes)


class _Shell(BaseModel):
    repo_id: str
    variables: dict[str, str]


async def _receive_shell(request: Request) -> Response:
    """A shell is for the worker and may hold keys. So this is no operation, as the hub stores what it is asked."""
    if (await requests.authenticate(request)).kind is not Kind.PERSON:
        raise Forbidden("Only a person can give the background process their shell.")
    try:
        shell = _Shell.model_validate(await requests.arguments(request))
    except ValidationError:
        raise Invalid("Send `repo_id`, and `variables` with text for each name.") from None
    shells.receive(shell.repo_id, shell.variables)
    return JSONResponse(None)


class _Draft(BaseModel):
    texts: dict[str, str]
    variables: dict[str, str]


async def _screen(request: Request) -> Response:
    """The text may be meant for a team's hub, so a token that this home holds for one counts here too."""
    author = next((agent for agent in credentials.load_all() if _offers(request, agent.token)), None)
    if not (author or _offers_team_token(request)):
        await requests.authenticate(request)
    try:
        draft = _Draft.model_validate(await requests.arguments(request))
    except ValidationError:
        raise Invalid("Send `texts` and `variables`, with text for each name.") from None
    await run_in_threadpool(screening.require_no_secret, draft.texts, draft.variables, author)
    return JSONResponse(None)


class _Texts(BaseModel):
    repo_id: str
    texts: list[str]
    variables: dict[str, str]


async def _locate_secrets(request: Request) -> Response:
    if not _offers_team_token(request):
        raise Forbidden("Only this machine's own token for a team's hub can have issues judged.")
    try:
        asked = _Texts.model_validate(await requests.arguments(request))
    except ValidationError:
        raise Invalid("Send `repo_id`, a list of `texts`, and `variables` with text for each name.") from None
    question = blanking.Question(repo_id=asked.repo_id, texts=asked.texts, variables=asked.variables)
    return JSONResponse(await run_in_threadpool(locating.locate, question))


def _offers_team_token(request: Request) -> bool:
    return any(_offers(request, token) for team in teams.joined() for token in team.tokens.values())


def _offers(request: Request, token: str) -> bool:
    return hmac.compare_digest(request.headers.get("Authorization", "").encode(), f"Bearer {token}".encode())


def _listen(port: int) -> socket.socket:
    """On the chosen port, else on the last one, so that a URL that was handed out goes on working."""
    try:
        return socket.create_server(("127.0.0.1", port or background.last_port()), backlog=2048)
    except (OSError, OverflowError) as error:
        if port:
            raise Unavailable(f"Cannot listen on port {port} ({error}). Change `port` in config.toml.") from None
        return socket.create_server(("127.0.0.1", 0), backlog=2048)


class _PrivateLog(logging.handlers.RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        home.open_private(background.log_file()).close()
        return super()._open()


def _start_log() -> None:
    handler = _PrivateLog(background.log_file(), maxBytes=2_000_000, backupCount=2, encoding="utf-8")
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def _report(outcome: Mapping[str, object]) -> None:
    """Tell the command that started this process how that went, and let go of its pipe."""
    with suppress(OSError):  # The command that started us may be gone.
        os.write(1, b"\n" + json.dumps(outcome).encode())
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)


if __name__ == "__main__":
    main()
