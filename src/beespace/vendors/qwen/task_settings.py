"""The settings of a task. Qwen Code is given them as the machine's own, which outrank the user's and the repo's."""

from collections.abc import Mapping
from pathlib import Path

from beespace import platforms
from beespace.client import keys
from beespace.vendors import addresses, documents
from beespace.vendors.configuration import Addition
from beespace.vendors.documents import Document
from beespace.vendors.headless import Launch
from beespace.vendors.qwen import configuration

PATH_VARIABLE = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
# The CLI tries seven times in any case. By default it would then go on for most of an hour, and hold up a fallback.
_NO_MORE_RETRIES = {"maxRetries": 0}
# Each of these asks the model by itself after the work, and one writes skills into the repo.
_MEMORY_FEATURES = ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill")
# With these the work would leave the clone, or go on after the turn.
_DENIED_TOOLS = ("enter_worktree", "cron_create", "loop_wakeup")
_OF_MODELS = (*addresses.VARIABLES, *keys.ADDRESS_OF)
_ALWAYS = [
    configuration.VERSION,
    Addition(("general", "enableAutoUpdate"), False),
    # In a folder that it does not trust, the CLI would refuse every edit.
    Addition(("security", "folderTrust", "enabled"), False),
    Addition(("model", "generationConfig", "maxRetries"), 0),
    *(Addition(("memory", feature), False) for feature in _MEMORY_FEATURES),
    *(Addition(("permissions", "deny"), tool, is_item=True) for tool in _DENIED_TOOLS),
    # A repo's .env is meant for its own program, which may well call a model too. Its keys are left out along
    # with its addresses, or they would go to another address than their own.
    *(Addition(("advanced", "excludedEnvVars"), name, is_item=True) for name in _OF_MODELS),
]
_IN_A_POD = [Addition(("privacy", "usageStatisticsEnabled"), False), Addition(("tools", "sandbox"), False)]


def of(launch: Launch, *, has_endpoint: bool) -> Document:
    """`has_endpoint` says that the task's variables give the model's address, and not the user's own settings."""
    settings = {} if launch.is_confined else documents.read(_machines_file(launch.environment))
    documents.add(settings, _ALWAYS)
    if launch.launcher:
        documents.add(settings, [Addition(("disableAllHooks",), False), *configuration.hooks(launch.launcher)])
    if launch.is_confined:
        documents.add(settings, _IN_A_POD)

    if has_endpoint:
        settings["modelProviders"] = None  # An entry there would outrank the variables.
        return settings
    own = _users(launch.environment)
    if "modelProviders" in own and "modelProviders" not in settings:
        settings["modelProviders"] = _without_retries(own["modelProviders"])
    if launch.is_confined:
        _add_login(settings, own)
    return settings


def lists_model(model: str | None, shell: Mapping[str, str]) -> bool:
    """Whether the user's own settings say where a model is."""
    return any(entry.get("id") == model for entry in _entries(_users(shell).get("modelProviders")))


def _add_login(settings: Document, own: Document) -> None:
    """A plan's login is a key in the user's settings, beside the choice of a model."""
    settings.update({name: own[name] for name in ("env", "providerProtocol") if name in own})
    settings["security"]["auth"] = own.get("security", {}).get("auth", {})
    settings["model"] = own.get("model", {}) | settings["model"]


def _without_retries(model_providers: object) -> object:
    """A model that has an entry of its own takes no setting from elsewhere."""
    for entry in _entries(model_providers):
        entry["generationConfig"] = _NO_MORE_RETRIES | entry.get("generationConfig", {})
    return model_providers


def _entries(model_providers: object) -> list[Document]:
    lists = model_providers.values() if isinstance(model_providers, dict) else []
    return [entry for entries in lists if isinstance(entries, list) for entry in entries if isinstance(entry, dict)]


def _users(shell: Mapping[str, str]) -> Document:
    return documents.read(configuration.user_folder(shell) / "settings.json")


def _machines_file(shell: Mapping[str, str]) -> Path:
    """An administrator's settings, which a task keeps."""
    folder = platforms.administrators_settings_folder(name_on_linux="qwen-code", name_on_macos="QwenCode")
    return Path(shell.get(PATH_VARIABLE) or folder / "settings.json")
