"""Starting a sandbox in a cluster."""

from contextlib import ExitStack

from beespace.sandbox.interface import Needs, NoPod
from beespace.sandbox.kubernetes import choice, history_volume
from beespace.sandbox.kubernetes.link import PodLink
from beespace.sandbox.kubernetes.starting import Patience
from beespace.sandbox.remote.local_copy import LocalCopy
from beespace.sandbox.remote.messages import PodError
from beespace.sandbox.remote.remote_pod import RemotePod, Services


def start(needs: Needs) -> RemotePod:
    assert needs.home.parent == needs.clone.parent
    chosen = choice.load()
    patience = Patience(chosen, needs.log, needs.while_waiting)
    copy = LocalCopy(needs.clone, needs.history)
    services = Services(needs)
    try:
        history = history_volume.filled(chosen, copy, patience)
        with ExitStack() as unless_started:
            link = PodLink(chosen, needs.clone.parent, history, patience)
            unless_started.callback(link.close)
            copy.state()  # The first takes a while, and so does the cluster.
            link.connect(services.by_name)
            try:
                pod = RemotePod(needs, copy, services, link)
            except (ConnectionError, TimeoutError):
                link.raise_why_lost()
            unless_started.pop_all()
    except PodError as error:
        raise NoPod(f"The pod could not take its clone: {error}") from None
    return pod
