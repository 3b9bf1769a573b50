import http.client
import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from beespace import protocol
from beespace.hub.runtime import streams
from beespace.hub.runtime.catalogue import OPERATIONS
from beespace.hub.store.schema import metadata, tokens
from beespace.protocol.errors import Forbidden, Invalid, NotFound, Unauthorized
from tests.support.hubs import Client, LiveHub, Project


def request(hub, method, path, body=None, token=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", hub.port)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, body, headers | ({"Authorization": f"Bearer {token}"} if token else {}))
    with connection.getresponse() as response:
        answer = response.status, json.load(response)
    connection.close()
    return answer


def test_health_and_the_description_are_open(hub):
    assert request(hub, "GET", "/healthz")[0] == 200
    paths = request(hub, "GET", "/openapi.json")[1]["paths"]
    assert all(paths[f"/v1/{name}"]["post"]["summary"] for name in OPERATIONS)


@pytest.mark.parametrize("token", [None, "bs_wrong"])
def test_everything_else_needs_a_token(hub, token):
    for method, name in [("GET", "events"), *(("POST", name) for name in OPERATIONS)]:
        status, answer = request(hub, method, f"/v1/{name}", token=token)
        assert (status, answer["error"]["code"]) == (401, "unauthorized")


def test_a_token_acts_only_as_its_agent(alice, bob):
    with pytest.raises(Invalid, match="from"):
        bob("mail.send", to=["alice"], body="x", **{"from": "alice"})
    with pytest.raises(Invalid):
        bob("reservation.release", all=True, alias="alice")
    with pytest.raises(Forbidden):
        bob("agent.register", alias="alice")


def test_a_token_acts_only_in_its_project(hub, project, alice):
    other = Project(hub)
    other.agent("zoe")
    with pytest.raises(NotFound):
        alice("mail.send", to=["zoe"], body="x")
    with pytest.raises(Forbidden):
        Client(hub, alice.token, project_id=other.id)("agent.list")
    with pytest.raises(NotFound):
        Client(hub, project.person.token, project_id=other.id)("agent.list")
    with pytest.raises(NotFound):
        project.load({"id": "x", "title": "x"}, repo_id=other.repo_id)


def test_the_database_holds_no_token(hub, project, alice):
    with hub.hub.database.reading() as db:
        stored = str([db.execute(sa.select(table)).all() for table in metadata.tables.values()])
    assert alice.identity["workspace_id"] in stored
    assert not any(client.token in stored for client in (alice, project.machine, project.person))


def test_a_repeated_key_writes_once(hub, alice, bob):
    def send(token, text):
        body = json.dumps({"to": ["bob"], "body": text})
        return request(hub, "POST", "/v1/mail.send", body, token, Idempotency_Key="k")

    assert send(alice.token, "x") == send(alice.token, "x")
    assert send(alice.token, "other")[1]["error"]["code"] == "key_reused"
    assert send(bob.token, "the key is each caller's own")[0] == 200
    assert len(bob("mail.list")) == 2


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"\xff", b'{"to":["a"],"body":"\\ud800"}', b"[" * 9999, b'{"to":NaN}'], ids=range(6)
)
def test_malformed_bodies(hub, alice, body):
    assert request(hub, "POST", "/v1/mail.send", body, alice.token)[0] == 422


def test_an_oversized_body_is_refused_before_it_is_sent(hub, alice):
    assert request(hub, "POST", "/v1/mail.send", None, alice.token, Content_Length="5000000")[0] == 413


def test_an_oversized_body_of_unstated_length_is_refused(hub, alice):
    assert request(hub, "POST", "/v1/mail.send", iter([b" " * 4_000_001]), alice.token)[0] == 413


def test_unknown_routes_answer_in_json(hub, alice):
    assert request(hub, "GET", "/nope")[1]["error"]["code"] == "no_route"
    assert request(hub, "POST", "/v1/nope", token=alice.token)[0] == 404
    assert request(hub, "GET", "/v1/events", token=alice.token, Last_Event_ID="x")[0] == 422


@pytest.mark.slow
def test_a_stream_resumes_across_a_restart_with_no_gap(database):
    with LiveHub(database) as hub:
        alice = Project(hub).agent()
        alice("reservation.take", scopes=["a"])
        stream = alice.connect().events(after=1)
        assert next(stream)["id"] == 2
        alice("reservation.take", scopes=["b"])
        assert next(stream)["payload"]["scopes"] == ["b"]
        hub.restart()
        for scope in "cd":
            alice("reservation.take", scopes=[scope])
        assert [event["id"] for event in itertools.islice(stream, 2)] == [4, 5]
        stream.close()


def test_a_stream_says_what_retention_took(database):
    with LiveHub(database, keep_events=2) as hub:
        alice = Project(hub).agent()
        for scope in "abcd":
            alice("reservation.take", scopes=[scope])
        hub.tidy()
        stream = alice.connect().events(after=1)
        assert [(event["id"], event["kind"]) for event in itertools.islice(stream, 3)] == [
            (3, "gap"),
            (4, "reserved"),
            (5, "reserved"),
        ]
        stream.close()


@pytest.mark.slow
def test_a_stream_ends_with_its_agent(project, alice):
    stream = alice.connect().events(after=0)
    next(stream)
    project.person("agent.retire", alias="alice")
    with pytest.raises(Unauthorized):
        next(stream)


@pytest.mark.slow
def test_of_streams_that_share_a_read_only_that_of_a_token_revoked_unheard_ends(hub, project, alice, bob):
    with closing(alice.connect().events(after=0)) as revoked, closing(bob.connect().events(after=0)) as valid:
        for stream in (revoked, valid):
            assert [event["id"] for event in itertools.islice(stream, 2)] == [1, 2]
        with hub.hub.database.writing() as db:
            db.execute(tokens.update().filter_by(hash=protocol.token_hash(alice.token)).values(revoked_at=1))
        bob("reservation.take", scopes=["file"])
        assert next(valid)["id"] == 3
        with pytest.raises(Unauthorized):
            next(revoked)


def test_streams_that_start_anywhere_each_get_every_event_once(project, alice, monkeypatch):
    monkeypatch.setattr(streams, "_KEPT", 7)

    def follow(start):
        with closing(alice.connect().events(after=start)) as stream:
            return [event["id"] for event in itertools.islice(stream, 61 - start)]

    with ThreadPoolExecutor(12) as pool:
        followers = {}
        for number in range(60):
            alice("reservation.take", scopes=[f"file{number}"])
            if number % 5 == 0:
                start = random.Random(number).randrange(number + 2)
                followers[pool.submit(follow, start)] = start
        assert all(follower.result(20) == list(range(start + 1, 62)) for follower, start in followers.items())
