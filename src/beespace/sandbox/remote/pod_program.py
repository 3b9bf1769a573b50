"""The first process of a remote pod: that of any sandbox, and the requests by which a clone comes and goes."""

import os
import signal
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import assert_never

import psutil
from msgspec.msgpack import Decoder, encode

import beespace
from beespace import platforms
from beespace.protocol.errors import BeespaceError
from beespace.sandbox import first_process, process_tree
from beespace.sandbox.remote import homes, messages, piping, placing, pod_facts, repository
from beespace.sandbox.remote.capturing import Capturer
from beespace.sandbox.remote.messages import AnyRequest, Greeting, KeepHistory, MakeRepository, Reply
from beespace.sandbox.remote.piping import Sink
from beespace.sandbox.remote.pod_watch import PodWatch
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.stream import Channel

_REQUESTS: "Decoder[AnyRequest]" = Decoder(AnyRequest)


class _Pod:
    def __init__(self) -> None:
        self.watch = PodWatch()
        self._capturers: dict[str, Capturer] = {}
        self._memory_kills = platforms.memory_kills()

    def serve(self, channel: Channel) -> None:
        incoming: Iterator[bytes] = iter(())
        answer = b""
        reply = Reply()
        try:
            request = messages.read(channel, _REQUESTS)
            incoming = messages.read_pieces(channel)
            answer = encode(self._answer(request, incoming, partial(messages.write_piece, channel)))
        except UnicodeEncodeError:
            reply = Reply("The name of a branch is not UTF-8.")
        except (BeespaceError, OSError, ValueError) as error:
            reply = Reply(str(error).encode(errors="replace").decode() or type(error).__name__)
        for _ in incoming:  # The worker reads nothing until it has sent all.
            pass
        messages.write_piece(channel, b"")
        messages.write(channel, reply)
        messages.write_piece(channel, answer)

    def _answer(self, request: AnyRequest, incoming: Iterator[bytes], sink: Sink) -> object:
        match request:
            case messages.Greet():
                return _greeting(request.history)
            case KeepHistory():
                _keep_history(request, incoming)
            case messages.MakeHome():
                homes.unpack(Path(request.home), incoming)
            case MakeRepository():
                _make_repository(request, incoming)
            case messages.Capture():
                return self._capturers.setdefault(request.clone, Capturer(Path(request.clone))).capture()
            case messages.Pack():
                git = repository.at(Path(request.clone, os.fsdecode(request.path)))
                piping.send_pack(git, request.wanted, request.known, sink)
            case messages.Watch():
                self.watch.follow(Path(request.clone))
            case messages.EndCommand():
                for name in request.files_to_delete:
                    Path(name).unlink(missing_ok=True)
                earlier = self._memory_kills
                self._memory_kills = platforms.memory_kills()
                return self._memory_kills - earlier
            case messages.ArchiveHome():
                homes.send_small_parts(Path(request.home), sink)
            case messages.MeasureUse():
                return process_tree.processor_seconds_of(
                    each for each in psutil.process_iter() if each.pid != os.getpid()
                )
            case _:
                assert_never(request)
        return None


def _greeting(history: str | None) -> Greeting:
    has_history = history is not None and Path(history, "refs").exists()
    return Greeting(
        version=beespace.__version__,
        revision=messages.REVISION,
        variables=pod_facts.variables_of_image(),
        history_tips=list(repository.bare(Path(history)).refs("refs/kept").values()) if history and has_history else [],
        has_open_network=pod_facts.reaches_all(pod_facts.addresses_of_cluster()),
    )


def _keep_history(request: KeepHistory, pack: Iterator[bytes]) -> None:
    repository.create(Path(request.history), request.object_format)
    git = repository.bare(Path(request.history))
    _take_pack(git, pack, is_partial=request.is_partial)
    git.output("update-ref", "--stdin", stdin="".join(f"update refs/kept/{tip} {tip}\n" for tip in request.tips))


def _make_repository(request: MakeRepository, pack: Iterator[bytes]) -> None:
    root = Path(request.clone, os.fsdecode(request.state.path))
    if request.state.is_linked:
        repository.link(root, Path(request.clone))
    else:
        repository.create(root / ".git", request.state.object_format)
    git = repository.at(root)
    for name, content in request.files.items():
        (git.git_dir / name).parent.mkdir(exist_ok=True)
        with (git.git_dir / name).open("ab") as file:
            file.write(content)
    if request.lender:
        repository.borrow_objects(git, Path(request.lender))
    _take_pack(git, pack, is_partial=request.is_partial)
    placing.place(git, request.state, None)
    git.output("update-ref", "--stdin", stdin="".join(f"update {ref} {tag}\n" for ref, tag in request.tags.items()))
    # Until then, `git diff-index` would take every file for changed.
    git.having(request.variables).run("update-index", "-q", "--unmerged", "--refresh")


def _take_pack(git: Git, pack: Iterator[bytes], *, is_partial: bool) -> None:
    def take_all(spool: Sink) -> None:
        for piece in pack:
            spool(piece)

    with piping.spooled(take_all) as pieces:
        piping.run_git(git, "index-pack", "--stdin", *(["--promisor"] if is_partial else []), source=pieces)


def main() -> None:
    pod = _Pod()
    first_process.serve(sys.argv[1:], {messages.SERVICE: pod.serve, messages.CHANGES: pod.watch.tell_changes})
    # The container ends with its first process, and so frees its share of the cluster even if the worker is gone.
    os.kill(1, signal.SIGTERM)
    os._exit(0)


if __name__ == "__main__":
    main()
