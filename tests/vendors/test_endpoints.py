"""With no pod, a key goes to the address that the shell has for it, and no other key goes there."""

import json

import pytest

from beespace.protocol.agent_clis import AGENT_CLIS, PROVIDER_VARIABLES
from beespace.vendors import vendor as vendors
from beespace.vendors.headless import STAND_IN_KEY, Launch
from tests.support.model import Script, say

WITH_SEVERAL = [cli for cli, entry in AGENT_CLIS.items() if len(entry.providers) > 1]
ROUTES = [(cli, provider) for cli in WITH_SEVERAL for provider in AGENT_CLIS[cli].providers]
# What a person may have set for Copilot's own provider. Each would outrank the key or the model that a task is given.
FOR_ANOTHER_PROVIDER = {
    "COPILOT_PROVIDER_BASE_URL": "http://127.0.0.1:9",
    "COPILOT_PROVIDER_BEARER_TOKEN": "dummy-of-another",
    "COPILOT_PROVIDER_API_KEY_COMMAND": "echo dummy-of-another",
    "COPILOT_PROVIDER_HEADERS": "X-Key: dummy-of-another",
    "COPILOT_PROVIDER_WIRE_MODEL": "another",
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def order_for(cli, home, model, shell):
    return vendors.load(cli).headless.order(Launch(home, False, None, None, model, None, shell))


def test_with_no_pod_claudes_sandbox_lets_a_test_listen_on_localhost_as_macos_needs(tmp_path):
    arguments = order_for("claude", tmp_path, None, {}).arguments
    sandbox = json.loads(arguments[arguments.index("--settings") + 1])["sandbox"]
    assert (sandbox["enabled"], sandbox["network"]) == (True, {"allowLocalBinding": True})


@pytest.mark.parametrize(("cli", "provider"), ROUTES)
def test_a_cli_is_given_the_address_of_the_provider_that_the_model_names(home, cli, provider):
    variables = PROVIDER_VARIABLES[provider]
    shell = {variables.keys[0]: "dummy", variables.url: "http://127.0.0.1:9"}
    assert "http://127.0.0.1:9" in repr(order_for(cli, home, f"{provider}/coder", shell).variables)


@pytest.mark.parametrize("cli", WITH_SEVERAL)
def test_a_server_that_takes_no_key_gets_a_stand_in_and_not_one_from_the_clis_files(home, cli):
    order = order_for(cli, home, "coder", {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"})
    assert STAND_IN_KEY in repr(order.variables)


def test_opencode_sends_no_login_to_the_shells_address_and_adds_no_second_version(home):
    def address(url):
        order = order_for("opencode", home, "claude-9", {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url})
        assert "--model=anthropic/claude-9" in order.arguments
        settings = json.loads(order.variables["OPENCODE_CONFIG_CONTENT"])
        return settings["provider"]["anthropic"]["options"]["baseURL"] if "provider" in settings else None

    assert address("http://proxy") == address("http://proxy/v1/") == "http://proxy/v1"
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/auth.json").write_text('{"anthropic": {"type": "oauth"}}')
    assert address("http://proxy") is None


@pytest.mark.slow
@pytest.mark.parametrize(("cli", "provider"), [("copilot", "anthropic"), ("opencode", "openrouter")])
def test_the_real_cli_sends_only_that_key_there(box, cli, provider):
    if cli == "opencode":  # The rig's own settings have the address.
        settings = {"autoupdate": False, "provider": {"openrouter": {"models": {"coder": {}}}}}
        (box.folder / ".config/opencode/opencode.json").write_text(json.dumps(settings))
    alice = box.repository()
    alice.run("init", "--no-hooks")
    variables = PROVIDER_VARIABLES[provider]
    shell = {variables.keys[0]: "dummy", variables.url: box.model.url, "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    script = box.model.scripts["dummy"] = Script([say("Done")], cli)
    options = ("--agent", cli, "--model", f"{provider}/coder", "--no-pod", "--wait")
    started = alice.at(**shell, **FOR_ANOTHER_PROVIDER).run("task", "run", "Go", *options)
    (request,) = script.requests
    assert (request.body["model"], "another" in str(request.headers)) == ("coder", False)
    assert f"With no pod, nothing sandboxes {cli}" in started.stderr
