"""An ACP agent's process, and the connection to it."""

import asyncio
import json
import signal
import sys
from collections import deque
from contextlib import suppress
from typing import TypeVar

from acp import RequestError
from acp.connection import Connection, MethodHandler
from acp.utils import serialize_params
from pydantic import BaseModel, ValidationError

from beespace import platforms
from beespace.vendors.acp.failure import Answered, Failure, denial_in
from beespace.vendors.vendor import Event

Reply = TypeVar("Reply", bound=BaseModel)

# A message can hold a whole file, twice.
_LONGEST_MESSAGE = 256_000_000
_LOOK_SECONDS = 0.05
_LEAVING_SECONDS = 1.5
_SHELL_COULD_NOT_START = (126, 127)


class AgentProcess:
    """It is the library's transport too, so that what the agent prints beside its messages can explain a failure."""

    def __init__(self, process: asyncio.subprocess.Process, handler: MethodHandler) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._process = process
        self._stdin = process.stdin
        self._stdout = process.stdout
        self._has_spoken = False
        self._complaints: deque[str] = deque(maxlen=5)
        self._hearing = asyncio.create_task(self._hear_complaints(process.stderr))
        self._connection = Connection(handler, self)

    @classmethod
    async def start(cls, line: str, handler: MethodHandler) -> "AgentProcess":
        """It gets a process group of its own, so the signal that stops the turn leaves it time to save its session."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_shell(
            line, stdin=pipe, stdout=pipe, stderr=pipe, limit=_LONGEST_MESSAGE, start_new_session=True
        )
        return cls(process, handler)

    async def call(self, method: str, request: BaseModel | Event, reply: type[Reply]) -> Reply:
        """Raises `Failure` if the agent answers with an error or with nonsense, or ends first."""
        parameters = serialize_params(request) if isinstance(request, BaseModel) else request
        asking = asyncio.create_task(self._connection.send_request(method, parameters))
        try:
            while not (await asyncio.wait([asking], timeout=_LEAVING_SECONDS))[0]:
                if self._process.returncode is not None and not (await asyncio.wait([asking], timeout=1))[0]:
                    raise ConnectionError  # A child of the agent keeps its stdout open.
            return reply.model_validate(asking.result() or {})
        except RequestError as error:
            raise Answered(error) from None
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise Failure(f"its answer to {method} is not ACP ({place}: {fault['msg']}).") from None
        except ConnectionError:
            raise await self._death() from None
        finally:
            asking.cancel()

    async def notify(self, method: str, notification: BaseModel) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification(method, serialize_params(notification))

    def last_complaints(self) -> str:
        """As the end of a message."""
        return f" It said: {' '.join(self._complaints)}" if self._complaints else ""

    async def end(self) -> None:
        """A program that is no ACP agent is killed first, or it might take what it was sent for a prompt."""
        if self._has_spoken:
            self._stdin.close()
            if not await self._has_exited():
                self._signal(signal.SIGTERM)
                await self._has_exited()
        self._signal(signal.SIGKILL)
        await self._has_exited()
        await asyncio.wait([self._hearing], timeout=_LOOK_SECONDS)
        await self._connection.close()

    async def send(self, message: dict[str, object]) -> None:
        self._stdin.write(json.dumps(message).encode() + b"\n")
        await self._stdin.drain()

    async def receive(self) -> dict[str, object] | None:
        while line := await self._stdout.readline():
            with suppress(ValueError):
                message = json.loads(line)
                if isinstance(message, dict) and "jsonrpc" in message:
                    self._has_spoken = True
                    return message
            self._complain(line)
        return None

    async def close(self) -> None:
        self._stdin.close()

    async def _hear_complaints(self, stderr: asyncio.StreamReader) -> None:
        while line := await stderr.readline():
            self._complain(line)

    def _complain(self, line: bytes) -> None:
        text = line.decode(errors="replace").rstrip()
        print(text, file=sys.stderr, flush=True)
        if text and not text.lstrip().startswith("at "):  # A frame of a stack says little.
            self._complaints.append(text.strip()[:300])

    async def _death(self) -> Failure:
        await self._has_exited()
        await asyncio.wait([self._hearing], timeout=_LEAVING_SECONDS)
        code = self._process.returncode or 0
        if self._has_spoken:
            reason = "the agent's process ended in the middle of its turn."
        elif code in _SHELL_COULD_NOT_START:
            reason = "its command could not be started. A pod sees only the programs on PATH and in pod_paths."
        else:
            reason = "its command ended with no word of ACP. Most agents need an argument for that, such as --acp."
        denial = denial_in(self._complaints[-1]) if self._complaints else None
        return Failure(reason + self.last_complaints(), denial, exit_code=code if code >= 0 else 128 - code)

    async def _has_exited(self) -> bool:
        """asyncio's own wait would also last for as long as any child holds one of the agent's streams."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEAVING_SECONDS):
                while self._process.returncode is None:
                    await asyncio.sleep(_LOOK_SECONDS)
        return self._process.returncode is not None

    def _signal(self, number: signal.Signals) -> None:
        platforms.signal_group(self._process.pid, number)
