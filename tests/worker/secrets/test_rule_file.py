"""The rules that are loaded find all that Kingfisher's whole rules find."""

import shutil

import pytest
from kingfisher_sdk import ScanInput, Scanner

from beespace.worker.secrets import rule_file
from tests.support.machines import compiled_secret_rules
from tests.worker.secrets.samples import harmless_files, secret_files

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    """It has the compiled patterns, and no rule file."""
    return shutil.copytree(compiled_secret_rules(), tmp_path / "rules", ignore=shutil.ignore_patterns("*.yml", ".*"))


def findings(rules, files):
    scanner = Scanner(rules)
    return {
        (path, finding.secret, finding.visible)
        for path, data in files.items()
        for finding in scanner.scan(data) + scanner.scan_input(ScanInput(path=path, data=data))
    }


def count_validating(rules):
    return sum(rule["validation"] for rule in rules.metadata())


def test_the_file_has_every_rule_and_finds_the_same(folder, made):
    lean = rule_file.load(folder)
    whole = rule_file.whole(folder)
    assert count_validating(lean) < count_validating(whole) / 2
    assert lean.cache_status == "loaded"
    for rule in whole.metadata():
        expected = whole.detail(rule["id"])
        for name in ("pattern", "detection_regex"):
            expected[name] += rule_file.NO_SEARCH_TABLE
        assert lean.detail(rule["id"]) | {"validation": None} == expected | {"validation": None}

    files = {path: content for path, (content, _) in secret_files(made).items()}
    files |= {path: text if isinstance(text, bytes) else text.encode() for path, text in harmless_files(made).items()}
    files["uris"] = b"mongodb://shop:Zq81kf0aPe2x@db.internal:port/ mongodb://shop:Xk29dl4bQw7m@db.internal:27017/"
    assert findings(lean, files) == findings(whole, files) != set()


@pytest.mark.parametrize("fault", ["damaged", "open to others"])
def test_the_whole_rules_stand_in_for_a_bad_file(folder, fault):
    rule_file.write(folder)
    (file,) = folder.glob("*.yml")
    if fault == "damaged":
        file.write_bytes(file.read_bytes()[:100_000])
    else:
        file.chmod(0o666)
    assert count_validating(rule_file.load(folder)) == count_validating(rule_file.whole(folder))
