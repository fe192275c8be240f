"""What an agent's signed request costs, named and verified, beside a person's."""

import time
from functools import partial

from robots_middleware import Enforce, Group, Policy, Verify, current_bot, wsgi
from tests.support.servers import stand_in
from tests.support.signing import Key, key_set

from .measure import BROWSER, call_wsgi, environ, fastest, table, wsgi_page

BATCH = 200


def page(environ, start_response):
    page.verified = getattr(current_bot(), "verified", None)
    return wsgi_page(environ, start_response)


def batch(app, headers):
    for _ in range(BATCH):
        call_wsgi(app, environ("/", BROWSER) | {"HTTP_HOST": "site.test"} | headers)


if __name__ == "__main__":
    key, rules = Key(), Group("agent.example", disallow="/private/")
    signed = {f"HTTP_{name.upper()}": value for name, value in key.sign('"https://agent.example"').items()}
    with stand_in(lambda path, body: (200, {}, key_set(key.jwk))) as keys:
        enforce = Enforce(verify=Verify(keys={"https://agent.example": keys.url}))
        naming, verifying = (wsgi.RobotsMiddleware(page, Policy(rules=rules, enforce=e)) for e in (True, enforce))
        batch(verifying, signed)
        time.sleep(0.5)
        batch(verifying, signed)
        assert page.verified
    contestants = {
        "A person, with verify on": partial(batch, verifying, {}),
        "A signed agent, named": partial(batch, naming, signed),
        "A signed agent, verified": partial(batch, verifying, signed),
    }
    rounds = {name: lambda work=work: work for name, work in contestants.items()}
    times = [(name, seconds / BATCH * 1e6) for name, seconds in fastest(rounds, 10).items()]
    table("A whole request to a bare WSGI app", ["", "µs"], times)
