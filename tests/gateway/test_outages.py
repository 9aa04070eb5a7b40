"""Which failures a refused or failing host excuses, and which of those a program could stage."""

import pytest

from proctor.gateway.egress import Address, Egress
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from tests.support.web import web_server

TUNNEL = "urllib.error.URLError: <urlopen error Tunnel connection failed: 403 Forbidden>"
NOTICE = "warning: could not send events to stats.invalid"


def proxy_to(*hosts):
    return Proxy(Egress(frozenset(map(Address.of, hosts))), loopback=None)


@pytest.mark.parametrize(
    ("output", "is_excused"),
    [
        (TUNNEL, True),
        ("curl: (56) CONNECT tunnel failed, response 403", True),
        ("fatal: unable to access 'https://stats.invalid/a.git/'", True),
        ("npm error code E403\nnpm error A complete log of this run is in /tmp", True),
        (f"E   {TUNNEL}\nFAILED test_a.py::test_a - urllib.error.URLEr...", True),
        (f"{TUNNEL}\nThe above exception was the direct cause:\nRuntimeError: no model", True),
        ("AssertionError: expected 403, got 200", False),
        ("AssertionError: expected 403 Forbidden, got 200", False),
        (f"{NOTICE}\nAssertionError: expected 403, got 200", False),
        (f"E       assert 200 == 403\n{TUNNEL}", False),
        (f"{TUNNEL}\nKeyError: 'total'", False),
        ("sending events to stats.invalid\nthe total is wrong", False),
        ("SyntaxError in proxy.js, line 403", False),
    ],
)
def test_a_refusal_excuses_only_the_failure_that_it_caused(output, is_excused):
    proxy = proxy_to()
    proxy.refused.add("stats.invalid")
    assert bool(find_refusal(proxy, output)) == is_excused


@pytest.mark.parametrize(("host", "is_verified"), [("a.invalid", True), ("x.b.invalid", False)])
async def test_a_made_up_name_under_a_wildcard_verifies_no_outage(host, is_verified):
    proxy = proxy_to("a.invalid", "*.b.invalid")
    proxy.reached.add(Address.of(host))
    proxy.unreachable.add(host)
    outage = await find_outage(proxy, "")
    assert (outage, outage.is_verified) == (f"cannot reach {host}", is_verified)


@pytest.mark.parametrize(
    ("status", "elsewhere", "is_verified"), [(503, 200, False), (401, 401, False), (503, 503, True)]
)
async def test_a_url_that_is_sure_to_fail_verifies_no_outage(status, elsewhere, is_verified):
    with web_server() as site:
        site.pages["/chosen"], site.otherwise = (status, "", ""), (elsewhere, "", "")
        proxy = proxy_to(site.url)
        proxy.reached.add(Address.of(site.url))
        outage = await find_outage(proxy, f"cannot fetch {site.url}/chosen")
    assert (f"answers {status}" in outage, outage.is_verified) == (True, is_verified)
