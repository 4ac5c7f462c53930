import asyncio
import functools
import time
from collections import Counter

import grpc
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from tracegrade.ingest.otlp.grpc_receiver import grpc_receiver
from tracegrade.ingest.otlp.http_receiver import http_receiver
from tracegrade.service.access import throttle as throttling
from tracegrade.service.access.policy import Policy
from tracegrade.service.access.throttle import Throttle
from tracegrade.service.access.tokens import COOKIE, new_session
from tracegrade.service.web.guard import guard
from tracegrade.service.web.pages.sign_in import sign_in_routes

LONG = "0123456789abcdef" * 2
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


async def flood(throttle, address, count=200):
    tasks = [asyncio.create_task(throttle.may_answer((address, 1), f"{address} {n}", "")) for n in range(count)]
    await asyncio.sleep(0)
    return tasks


def test_parallel_guesses_wait_in_line_and_a_right_token_gets_through():
    async def run():
        throttle = Throttle()
        known = "2001:db8::1", 3
        assert await throttle.may_answer(known, "short", "short")
        guesses = await flood(throttle, "2001:db8::1")
        assert [
            await throttle.may_answer(known, *each) for each in [("short", "short"), ("x", ""), ("short", "short")]
        ] == [True, False, False]
        assert Counter(each.result() if each.done() else "waits" for each in guesses) == {
            True: 21,
            "waits": 32,
            False: 147,
        }
        assert not await throttle.may_answer(("2001:db8::2", 2), "short", "short")
        assert await throttle.may_answer(("2001:db8::1", 2), LONG, LONG)
        assert await throttle.may_answer(("192.0.2.1", 2), "short", "short")
        for each in guesses:
            each.cancel()
        await asyncio.sleep(0)
        right = asyncio.create_task(throttle.may_answer(("2001:db8::1", 2), "short", "short"))
        await asyncio.sleep(0)
        assert not right.done()
        assert await right

    asyncio.run(run())


def test_an_outdated_token_holds_nobody_up_and_many_addresses_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(throttling, "_MAX_CLIENTS", 5)
    monkeypatch.setattr(throttling, "_MAX_REMEMBERED", 5)

    async def run():
        throttle = Throttle()
        assert all(await asyncio.gather(*(throttle.may_answer(("192.0.2.1", 2), "outdated", "") for _ in range(200))))
        guesses = [each for n in range(100) for each in await flood(throttle, f"192.0.2.{n}", 1)]
        assert (len(throttle._clients), len(throttle._refused)) == (5, 5)
        assert not guesses[-1].result()

    asyncio.run(run())


@pytest.mark.parametrize("way", ["bearer", "cookie", "sign-in", "http", "grpc"])
def test_every_way_to_offer_a_token_is_throttled(way, monkeypatch):
    for name, value in (("_SECONDS_PER_GUESS", 1000), ("_FREE_GUESSES", 1), ("_MAX_WAITING_PER_CLIENT", 1)):
        monkeypatch.setattr(throttling, name, value)
    policy, throttle = Policy(send=(LONG,), read=(LONG,)), Throttle()
    receiver = None, lambda _: None, 1, functools.partial(policy.admit_sender, throttle)

    async def run():
        app = web.Application(middlewares=[guard(policy, throttle)])
        app.add_routes(sign_in_routes(policy, throttle))
        server = grpc_receiver(*receiver)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        async with (
            TestClient(TestServer(http_receiver(*receiver) if way == "http" else app)) as client,
            grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel,
        ):

            async def offer(token):
                headers = {"authorization": f"Bearer {token}"}
                if way == "grpc":
                    return (await channel.unary_unary(EXPORT)(b"too long", metadata=tuple(headers.items())).code()).name
                if way == "sign-in":
                    return (await client.post("/sign-in", data={"token": token}, allow_redirects=False)).status
                if way == "cookie":
                    headers = {"Cookie": f"{COOKIE}={new_session(token, time.time())}"}
                return (await client.post("/v1/logs" if way == "http" else "/api/none", headers=headers)).status

            seen = [await offer("wrong")]
            guesses = await flood(throttle, "127.0.0.1", 3)
            seen += [await offer("another"), await offer(LONG)]
            for each in guesses:
                each.cancel()
        await server.stop(0)
        return seen

    expected = {"sign-in": [403, 429, 303], "http": [401, 503, 415]}
    expected["grpc"] = ["UNAUTHENTICATED", "UNAVAILABLE", "RESOURCE_EXHAUSTED"]
    assert asyncio.run(run()) == expected.get(way, [401, 429, 404])
