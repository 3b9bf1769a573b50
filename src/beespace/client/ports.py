"""A block of ports for each agent and each kind of check, so that their servers and tests don't collide.

A block is allotted when it is first asked for, and is free again once its holder's agent is forgotten. The home keeps
one list for all projects, whichever hub has them.
"""

import errno

from beespace import home, platforms
from beespace.client import credentials
from beespace.client.credentials import Agent

BLOCK_SIZE = 10
FILE_NAME = "ports.json"

# Above the ports of most servers, and below Kubernetes' node ports and the ephemeral ones of Linux and macOS.
_FIRST_PORTS = range(20_000, 30_000, BLOCK_SIZE)
# The defaults in that range of servers that may not be running yet, such as Vite, RabbitMQ, MongoDB and Kafka.
_WELL_KNOWN = frozenset(
    {20000, 20048, 21027, 22000, 22222, 24224, 24678, 25565, 25672, 26257, 26379, 27017, 27036, 28015, 29092, 29418}
)


def of_agent(agent: Agent) -> int | None:
    """The first port of an agent's block. None if no block is free."""
    return _block_of(agent.id)


def variables(agent: Agent) -> dict[str, str]:
    return _variables(agent.alias, of_agent(agent))


def variables_for_check(repo_id: str, purpose: str) -> dict[str, str]:
    """A check runs beside its agents' own servers, so it has a block to itself. Runs of one purpose take turns."""
    return _variables(purpose, _block_of(f"{repo_id} {purpose}"))


def described(first_port: int) -> str:
    return f"{first_port}-{first_port + BLOCK_SIZE - 1}"


def _variables(alias: str, first_port: int | None) -> dict[str, str]:
    if first_port is None:
        return {"BEESPACE_ALIAS": alias}
    return {"BEESPACE_ALIAS": alias, "BEESPACE_PORT": str(first_port)}


def _block_of(holder: str) -> int | None:
    """`holder` starts with the id of an agent or of a repo."""
    if first_port := _blocks().get(holder):
        return first_port
    with home.locked("ports"):
        blocks = _blocks()
        if holder in blocks:
            return blocks[holder]
        known_ids = {known for agent in credentials.load_all() for known in (agent.id, agent.repo_id)}
        blocks = {other: port for other, port in blocks.items() if other.split()[0] in known_ids}
        first_port = _free_block(holder, set(blocks.values()))
        if first_port is not None:
            home.write_json(home.path(FILE_NAME), {**blocks, holder: first_port})
        return first_port


def _blocks() -> dict[str, int]:
    blocks = home.read_json(home.path(FILE_NAME))
    return blocks if isinstance(blocks, dict) else {}


def _free_block(holder: str, taken: set[int]) -> int | None:
    import zlib

    # Each search begins at another place. So a block is not reused at once, while its last holder's server may still
    # be starting, and two users of one machine seldom meet.
    start = zlib.crc32(holder.encode()) % len(_FIRST_PORTS)
    candidates: list[int] = [port for port in (*_FIRST_PORTS[start:], *_FIRST_PORTS[:start]) if port not in taken]
    ephemeral = platforms.ephemeral_ports()
    candidates.sort(key=lambda port: port in ephemeral or port + BLOCK_SIZE - 1 in ephemeral)
    for first_port in candidates:
        block = range(first_port, first_port + BLOCK_SIZE)
        if _WELL_KNOWN.isdisjoint(block) and not any(map(_is_in_use, block)):
            return first_port
    return None


def _is_in_use(port: int) -> bool:
    """Binding to every address fails if a server has the port on any one. Nothing listens, so no firewall asks."""
    import socket

    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:
                probe.bind(("", port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:  # Another error means that the machine lacks this family.
                return True
    return False
