"""A registry takes uploads too, so the `copy` files, which are often secret, stay out while one can be reached."""

from collections.abc import Callable

from beespace.client import settings
from beespace.worker.checks.commands import Launch
from beespace.worker.checks.setup_trouble import Cause, SetupTrouble


def without_registries(launch: Launch) -> Launch:
    return launch._replace(hosts=settings.load().pod_hosts)


def reaches_a_registry(launch: Launch) -> bool:
    return not set(launch.hosts) <= set(without_registries(launch).hosts)


def run_setup(*, without_copies: Callable[[], None], with_no_registry: Callable[[], None]) -> bool:
    """Each of the two runs `setup`, and may raise `SetupTrouble`. Returns whether it had the `copy` files after all."""
    try:
        without_copies()
    except SetupTrouble as trouble:
        if trouble.cause is not Cause.FAILED:
            raise
        try:  # It may have failed for want of them, and by now its packages are in the cache.
            with_no_registry()
        except SetupTrouble:
            raise trouble from None
        return True
    return False
