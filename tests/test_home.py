"""Where the Beespace home is, and how its files reach the disk."""

import errno
import fcntl
import os
import sys

import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

from beespace import home


@pytest.mark.parametrize(("platform", "folders"), [("linux", Unix), ("darwin", MacOS)])
@pytest.mark.parametrize("user_home", ["/home/a b", "/home/a/", "/"])
def test_the_usual_place_is_the_one_that_platformdirs_gives(monkeypatch, platform, folders, user_home):
    for name in ("BEESPACE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", user_home)
    expected = folders("beespace").user_data_path
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setitem(sys.modules, "platformdirs", None)  # A hook would pay for loading it.
    assert home.folder() == expected


def test_xdg_data_home_moves_it(monkeypatch, tmp_path):
    monkeypatch.delenv("BEESPACE_HOME", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert home.folder() == tmp_path / "beespace"


@pytest.mark.parametrize(("is_supported", "expected"), [(True, ["full"]), (False, ["full", "plain"])])
def test_on_macos_a_file_is_flushed_past_the_drives_cache(tmp_path, monkeypatch, is_supported, expected):
    flushes = []

    def control(descriptor, command):
        assert command == fcntl.F_FULLFSYNC
        flushes.append("full")
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushes.append("plain"))
    home.replace(tmp_path / "record", b"whole")
    assert flushes == expected
    assert (tmp_path / "record").read_bytes() == b"whole"
