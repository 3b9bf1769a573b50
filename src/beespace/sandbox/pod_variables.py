"""The variables that the commands of every pod get, wherever it runs."""

from pathlib import Path


def of_every_pod(home: Path, proxy: str) -> dict[str, str]:
    proxies = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost,::1"}
    return {
        "HOME": str(home),
        "USER": "agent",
        "LOGNAME": "agent",
        "TERM": "dumb",
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
    }
