"""Kingfisher's rules for the keys and tokens of known providers. Only its offline scan is used."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from beespace.protocol.errors import BeespaceError
from beespace.worker import heap
from beespace.worker.secrets import rule_file

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

log = logging.getLogger(__name__)

_URL_RULE = "betterleaks.generic-credential-uri"

_loading = threading.Lock()
_scanner: "Scanner | None" = None
# Kingfisher keeps working memory for each thread that has scanned, so one thread does it for all.
_scanning = ThreadPoolExecutor(1, "secret scans")


class CannotScan(BeespaceError):
    """Nothing can be judged, so the caller must show and send nothing."""


class Match(NamedTuple):
    # As it is written in the text, which may be in Base64.
    value: str
    # The rule for URLs takes any password, `postgres` too.
    is_url_password: bool
    # One part of a credential, such as an account's name, or the second half of a key.
    is_companion: bool


def is_loaded() -> bool:
    return _scanner is not None


def load() -> "Scanner":
    """Loading takes 36 MB and half a second. It takes some seconds more the first time, to compile the rules."""
    global _scanner
    with _loading:
        if _scanner is None:
            try:
                from kingfisher_sdk import Scanner

                _scanner = Scanner(rule_file.load(_rule_cache()))
            except (ImportError, OSError, RuntimeError, ValueError) as error:
                raise CannotScan(f"The secret scanner can't start: {error}. Install Beespace again.") from error
            heap.return_free_pages()  # Reading the rules has freed up to 11 MB.
        return _scanner


def load_ahead(then: Callable[[], None] = lambda: None) -> None:
    """Load in another thread, so that the caller need not wait. `then` is called there if that succeeds."""

    def try_loading() -> None:
        try:
            load()
        except CannotScan as error:
            log.warning("%s", error.message)
        else:
            then()

    threading.Thread(target=try_loading, name="secret scanner", daemon=True).start()


def matches(text: str, path: str | None = None) -> set[Match]:
    return _scanning.submit(_scan, load(), text, path).result()


def _scan(scanner: "Scanner", text: str, path: str | None) -> set[Match]:
    from kingfisher_sdk import ScanInput

    data = text.encode(errors="replace")
    try:
        # Some rules need the path. But given one, the scanner skips lock files, images and vendored code.
        findings = scanner.scan(data)
        if path:
            findings += scanner.scan_input(ScanInput(path=path.encode(errors="replace").decode(), data=data))
    except (RuntimeError, ValueError) as error:
        raise CannotScan(f"The secret scanner failed on {path or 'a text'}: {error}. Please report this.") from error
    found = set()
    for finding in findings:
        value = finding.secret
        if finding.is_base64_encoded or value not in text:
            value = data[finding.location["start_offset"] : finding.location["end_offset"]].decode(errors="replace")
        found.add(Match(value, finding.rule_id == _URL_RULE, not finding.visible))
    return found


def _rule_cache() -> Path:
    """The compiled rules hold nothing of the user's, and are made again if they are deleted."""
    return platformdirs.user_cache_path("beespace") / "secret-rules"
