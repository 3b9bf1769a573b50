"""The user's own settings: `config.toml` in the Beespace home."""

import tomllib
from dataclasses import dataclass, fields

from beespace import home
from beespace.errors import Invalid


@dataclass(frozen=True)
class Settings:
    database: str = ""
    port: int = 0
    keep_events: int = 200_000
    grace_seconds: int = 120
    stale_hours: int = 24
    bd_timeout: int = 120
    desktop_notifications: bool = True
    notify: str = ""


_KINDS = {int: "a whole number", str: "text in quotes", bool: "true or false"}


def load() -> Settings:
    file = home.path("config.toml")
    try:
        values = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return Settings()
    except ValueError as error:
        raise Invalid(f"{file} is not TOML in UTF-8: {error}. Mend it and try again.") from None
    kinds = {field.name: type(field.default) for field in fields(Settings)}
    for name, value in values.items():
        if name not in kinds:
            raise Invalid(f"{file} sets '{name}', which is no setting. The settings are: {', '.join(kinds)}.")
        if type(value) is not kinds[name] or (isinstance(value, int) and value < 0):
            raise Invalid(f"In {file}, {name} must be {_KINDS[kinds[name]]}.")
    return Settings(**values)
