"""What every sandbox does: start from a statement of needs, run commands, have its clone read, and close.

A caller says what its commands need, and never how that is provided. A sandbox that confines is called a pod.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from beespace.client.findings import DoctorFinding
from beespace.client.teams import Team
from beespace.git.conversions import Conversions
from beespace.protocol.errors import Refused
from beespace.sandbox.dependencies import Dependencies


class NoPod(Refused):
    """A pod could not be started. That says nothing of the work that it was for."""

    code = "no_pod"


class NoPodYet(NoPod):
    """The same may work later with nothing mended: the cluster was full, or out of reach."""


class PodLost(Refused):
    """A pod went away under its command. The clone holds what had come back by then."""

    code = "pod_lost"


class Hub(NamedTuple):
    url: str
    # None for the hub on this machine.
    team: Team | None = None


class Needs(NamedTuple):
    """What the commands of one task, or of one check, need."""

    # Commands start in the clone, and may write to it and to the home.
    clone: Path
    home: Path
    # The repository whose objects the clone shares.
    history: Path
    # The person's variables, which say where their toolchain is.
    shell: Mapping[str, str]
    # The person's own checkouts. A pod shows none of their files, apart from the dependencies.
    workspaces: Sequence[Path]
    # Given a line for each connection that was refused or broke.
    log: Callable[[str], None]
    # For the user's git filters. None if the clone's own settings name them.
    conversions: Conversions | None = None
    dependencies: Dependencies | None = None
    # If so, the clone's folders for dependencies are left for its commands to fill.
    installs_dependencies: bool = False
    hub: Hub | None = None
    # More of the person's files that commands read, such as an interpreter that PATH does not lead to.
    readable: Sequence[Path] = ()
    # If not, what commands write to the clone and the home may go with the sandbox.
    keeps_work: bool = True
    # Called several times a second while the sandbox waits for a machine. It may raise, to give up.
    while_waiting: Callable[[], None] = lambda: None

    def with_dependencies(self, path: str) -> str:
        """PATH with the programs of the project's virtual environment first."""
        if self.dependencies is None:
            return path
        return self.dependencies.activated(path, installed_in=self.clone if self.installs_dependencies else None)


class Order(NamedTuple):
    """One command to run."""

    arguments: Sequence[str]
    variables: Mapping[str, str]
    # The text of files to write first, by absolute path.
    files: Mapping[str, str] = {}
    stdin: str = ""
    niceness: int = 0


class Exchange(Protocol):
    """Is shown the answer to one request to a model, in the thread that relays it."""

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        """The names of the headers are in lower case."""

    def hear(self, piece: bytes) -> None:
        """The next piece of the body."""

    def end(self) -> None:
        """No more will come, whether or not the answer was whole. This may be called twice."""


class Upstream(NamedTuple):
    """A model's API."""

    url: str
    header: str
    key: str
    # A pattern of the requests that may use the key, as `METHOD /path`. The key could also list files, or make keys.
    routes: str
    # Given each such request, as `METHOD /path` and its body, before it is sent. None refuses the request.
    admit: Callable[[str, bytes], Exchange | None]


class Access(NamedTuple):
    """What a pod may reach. The default is nothing."""

    to_hub: bool = False
    model: Upstream | None = None
    # Each is `NAME:PORT`, or a name alone for ports 80 and 443.
    hosts: Sequence[str] = ()


class GatewayUrls(NamedTuple):
    """Where a pod's commands find their only ways out."""

    hub: str
    # It stands for the model's API, and is the HTTP proxy for other hosts.
    outward: str


class Misses(NamedTuple):
    """The hosts that a pod's commands asked for in vain, as `Access` names them."""

    refused: Sequence[str] = ()
    # These were allowed, and did not answer.
    unreachable: Sequence[str] = ()


class Line(NamedTuple):
    is_stdout: bool
    text: str


class Command(Protocol):
    # The exit code, as a shell would give it. None until `lines` has seen the command end.
    code: int | None
    # How much `lines` has read, a line that is still unfinished included.
    printed_bytes: int

    def lines(self) -> Iterator[Line | None]:
        """What the command prints, until it ends. None comes several times a second, so that the caller can act."""

    def stop(self) -> None:
        """Ask the command to end. After a grace period it is killed, with all that it started."""


class Sandbox(Protocol):
    """A started sandbox. It ends when it is closed, or when the process that started it does."""

    @property
    def gateway_urls(self) -> GatewayUrls | None:
        """None if commands reach the network directly."""

    def can_serve(self, shell: Mapping[str, str]) -> bool:
        """Whether it is still running, has this shell's toolchain, and is under the limits that are set now."""

    def variables(self, shell: Mapping[str, str]) -> dict[str, str]:
        """The variables that an order should begin with, PATH among them. A pod passes on few of the shell's."""

    def run(self, order: Order) -> Command:
        """The command gets the order's variables, and none of this process's."""

    def allow(self, access: Access) -> None:
        """Replace what commands may reach. A pod starts with no access."""

    def misses(self) -> Misses:
        """Since it started. There are none if commands reach the network directly."""

    def processor_seconds(self) -> float:
        """The processor time of its processes so far. The figure may fall when one of them ends."""

    def require_within_limits(self) -> None:
        """Call this after a command, whatever its exit code.

        Raises `Exceeded` if a limit was passed, `PodLost` if the pod went away, and `Refused` if work stayed behind.
        """

    def close(self) -> None:
        """End every process in it. The clone and the home stay."""


class ReaderNeeds(NamedTuple):
    """What a program needs to read a clone with git. In a pod it can change nothing but its `output` folder."""

    clone: Path
    history: Path
    conversions: Conversions | None = None
    output: Path | None = None


class Reader(NamedTuple):
    """A module of Beespace's, to be run as a program in a clone."""

    module: str
    arguments: Sequence[str]
    stdin: bytes
    seconds: float


class ReaderExit(NamedTuple):
    # None if the reader ran out of time.
    code: int | None
    # The end of its stderr.
    complaint: str


class Backend(Protocol):
    """A kind of sandbox."""

    name: str
    # Whether commands are kept from the user's files, variables and network. If so, they may be anyone's code, and git
    # must not run in their clone except through `read_clone`.
    confines: bool
    # Whether commands run on another machine, with an image's programs and none of the user's. Of the clone, what git
    # ignores then lasts only as long as one sandbox.
    is_remote: bool
    # The interpreter that has Beespace, where commands run.
    python: str

    def obstacle(self) -> str | None:
        """Why no such sandbox can start on this machine, or None if one can."""

    def describe_limits(self) -> list[str]:
        """Each limit and how it is enforced here, for `doctor`. Call this only if there is no obstacle."""

    def examine(self) -> Iterator[DoctorFinding]:
        """Whether it works, for `doctor`. Call this only if there is no obstacle."""

    def expecting(self, folder: Path) -> AbstractContextManager[None]:
        """Within this, a clone and a home are made in `folder` and a sandbox is started. Its machine can get ready."""

    def start(self, needs: Needs) -> Sandbox:
        """Call this from a thread that outlives the sandbox, and while no other sandbox runs in the clone."""

    def read_clone(self, needs: ReaderNeeds, reader: Reader, stdout: IO[bytes]) -> ReaderExit:
        """How a snapshot is taken. Any process may call this, whether or not the clone's sandbox is running."""
