"""Launching the driver for an ACP agent, and following its events."""

import json
from collections.abc import Iterator
from pathlib import Path

from beespace.protocol.agent_clis import CLI_NAMES, namesake_of
from beespace.sandbox import own_programs
from beespace.sandbox.interface import Order
from beespace.vendors import addresses, api_errors, providers
from beespace.vendors import vendor as vendors
from beespace.vendors.acp.events import MODEL_VARIABLE, Instructions
from beespace.vendors.addresses import Address
from beespace.vendors.headless import Headless, Launch, ObservedTurn
from beespace.vendors.usage import Usage
from beespace.vendors.vendor import Event


class AcpHeadless(Headless):
    login_files = ()
    login_hosts = ()

    def __init__(self, name: str) -> None:
        self.name = name

    def order(self, launch: Launch) -> Order:
        assert launch.acp_command
        instructions = Instructions(
            name=self.name,
            command=launch.acp_command,
            is_confined=launch.is_confined,
            program=launch.launcher.program if launch.launcher else [],
            variables=launch.launcher.variables if launch.launcher else {},
            model_names=[] if MODEL_VARIABLE in launch.acp_command else _model_names(launch),
            session=launch.session,
        )
        driver = own_programs.arguments("beespace.vendors.acp.driver", launch.python)
        arguments = [*driver, json.dumps(instructions._asdict())]
        return Order(arguments, {MODEL_VARIABLE: launch.model or "", **self.gateway_variables(launch)})

    def addresses_in(self, clone: Path) -> Iterator[Address]:
        """Many agents load a .env as they start."""
        variables = [*(provider.url_variable for provider in providers.of_cli(self.name)), *addresses.PROXY_VARIABLES]
        yield from addresses.in_dotenv(clone / ".env", variables)
        # A program that is named after no CLI may start any of them, as `npx` does.
        namesake = namesake_of(self.name)
        for cli in [namesake] if namesake else CLI_NAMES:
            yield from vendors.load(cli).headless.addresses_in_plain_run(clone)

    def settings_upgrade(self, clone: Path) -> str | None:
        namesake = namesake_of(self.name)
        return vendors.load(namesake).headless.settings_upgrade(clone) if namesake else None

    def follow(self, event: Event, turn: ObservedTurn) -> Iterator[str]:
        match event["type"]:
            case "session":
                turn.session = event["text"]
            case "words":
                yield turn.say(event["text"])
            case "note":
                yield event["text"]
            case "tool":
                yield turn.act(event["title"], event["subject"])
            case "forbidden":
                turn.was_refused = True
            case "used":
                _note_usage([Usage(*fields) for fields in event["usages"]], turn, is_whole=event["is_whole"])
            case "end":
                turn.denial = event["denial"]
                turn.end(event["error"])

    def follow_complaint(self, text: str, turn: ObservedTurn) -> None:
        """The protocol has no word for an agent that waits to try again, but many say so on stderr."""
        turn.retried_denial = api_errors.denial_of(text) or turn.retried_denial


def _model_names(launch: Launch) -> list[str]:
    """In a pod the model has lost its `provider/`, which an agent with several providers may want."""
    if not launch.model:
        return []
    return [f"{launch.provider.name}/{launch.model}", launch.model] if launch.provider else [launch.model]


def _note_usage(usages: list[Usage], turn: ObservedTurn, *, is_whole: bool) -> None:
    if is_whole:
        turn.tally.sum_up(usages)
        return
    turn.tally.answers.clear()
    for usage in usages:
        turn.tally.add_answer(usage.model or "", usage)
