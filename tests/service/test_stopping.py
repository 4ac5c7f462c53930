"""Nothing uses the store once the service has stopped."""

import asyncio
import urllib.request

from tests.support.pipeline import Pipeline
from tests.support.turns import quote
from tracegrade.config import Config
from tracegrade.service.access.policy import Policy
from tracegrade.service.addresses import Addresses
from tracegrade.service.reloading import Reloader
from tracegrade.service.server import running_service
from tracegrade.workflows.overview import findings


def test_the_service_waits_for_the_overviews_findings(database, monkeypatch):
    pipeline, examined, real = Pipeline(database), [], findings.examine
    pipeline.send(quote("a"))
    pipeline.wait()
    monkeypatch.setattr(findings, "_QUICK_INVOCATIONS", 0)
    monkeypatch.setattr(findings, "examine", lambda store: examined.append(store) or real(store))

    async def look_and_stop():
        ports = Addresses(grpc_port=0, http_port=0, web_port=0)
        async with running_service(database, Reloader(None, Config()), ports, Policy(), "receive") as bound:
            reply = await asyncio.to_thread(urllib.request.urlopen, f"{bound.url(bound.web_port)}/api/v1/overview")
            reply.close()

    asyncio.run(look_and_stop())
    assert examined == [database]
