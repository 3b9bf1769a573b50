"""The user's own settings: `config.toml` in the Beespace home."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from beespace import home
from beespace.client import setting_names
from beespace.protocol.errors import Invalid

if TYPE_CHECKING:
    from beespace.client.prices import Price


class Settings(NamedTuple):
    database: str = ""
    port: int = 0
    keep_events: int = 200_000
    keep_snapshot_days: int = 90
    snapshot_megabytes: int = 2000
    keep_backups: int = 7
    grace_seconds: int = 120
    stale_hours: int = 24
    bd_timeout: int = 120
    desktop_notifications: bool = True
    notify: str = ""
    max_tasks: int = 4
    # 0 means that no turn is ever ended as stalled.
    stall_seconds: int = 1800
    remote_tasks: bool = False
    check_after: int = 30
    pods: bool = True
    pod_backend: str = "auto"
    pod_hosts: tuple[str, ...] = ()
    pod_registries: bool = True
    pod_paths: tuple[str, ...] = ()
    pod_logins: tuple[str, ...] = ()
    # 0 stands for half of the machine's memory, or for 4,000 in a cluster.
    pod_memory_megabytes: int = 0
    pod_processes: int = 4096
    pod_disk_megabytes: int = 30_000
    kubernetes_context: str = ""
    kubernetes_namespace: str = ""
    kubernetes_image: str = ""
    kubernetes_config: str = "~/.kube/config"
    kubernetes_cpus: int = 2
    kubernetes_request_percent: int = 50
    kubernetes_runtime_class: str = ""
    kubernetes_history_claim: str = ""
    kubernetes_start_seconds: int = 1800
    kubernetes_open_network: bool = False
    task_shell: str = ""
    skip_worktrees: tuple[str, ...] = ()
    share_worktrees: bool = False
    key_commands: Mapping[str, str] = {}
    prices: Mapping[str, "Price"] = {}
    # By the host in a remote's address, the web address of its forge.
    forges: Mapping[str, str] = {}


_KINDS = {
    int: "a whole number",
    str: "text in quotes",
    bool: "true or false",
    tuple: 'a list like ["a", "b"]',
    dict: 'a table like { NAME = "command" }',
}


def load() -> Settings:
    import tomllib  # `bdh` loads this module, and seldom reads a setting.

    file = home.path("config.toml")
    try:
        values = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return Settings()
    except ValueError as error:
        raise Invalid(f"{file} is not TOML in UTF-8: {error}. Mend it and try again.") from None
    kinds = {name: type(default) for name, default in Settings._field_defaults.items()}
    for name, value in values.items():
        if name not in kinds:
            raise Invalid(f"{file} {setting_names.complaint(name, value, kinds)}")
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = values[name] = tuple(value)
        if type(value) is not kinds[name] or (isinstance(value, int) and value < 0):
            kind = f"a table, under the heading [{name}]" if name in ("prices", "forges") else _KINDS[kinds[name]]
            raise Invalid(f"In {file}, {name} must be {kind}.")
    for name in ("pod_processes", "pod_disk_megabytes", "kubernetes_cpus", "kubernetes_start_seconds"):
        if values.get(name) == 0:
            raise Invalid(f"In {file}, {name} must be above 0. Take it out to get the default.")
    for table in ("key_commands", "prices", "forges"):
        for name in values.get(table, {}):
            if name in kinds:
                raise Invalid(f"{file} sets '{name}' under [{table}], where it has no effect. Move it above that.")
    for name, command in values.get("key_commands", {}).items():
        if not isinstance(command, str):
            raise Invalid(f"In {file}, key_commands.{name} must be {_KINDS[str]}.")
    for host, url in values.get("forges", {}).items():
        if not (isinstance(url, str) and url.startswith(("https://", "http://"))):
            raise Invalid(
                f'In {file}, mend {host} under [forges]. A line there is like "git.example.com" = '
                '"https://git.example.com:3000", with both in quotes.'
            )
    if "prices" in values:
        from beespace.client import prices  # Every command reads settings, and most settings have no prices.

        values["prices"] = prices.parse(file, values["prices"])
    return Settings(**values)


def remember(name: str, value: bool) -> None:
    """Write one setting. The rest of the file stays as it is."""
    import tomlkit

    file = home.path("config.toml")
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    document[name] = value
    home.replace(file.resolve(), tomlkit.dumps(document).encode())
