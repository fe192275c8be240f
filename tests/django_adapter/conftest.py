import pytest
from django.core.cache import cache
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler

from robots_middleware import (
    Policy,
)

from ..support.clients import ORIGIN, Client
from ..support.stacks import urlconf
from .helpers import OURS


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def project(request, configure):
    def make(*patterns, policy=None, middleware=(OURS,), **settings):
        cache.clear()
        policy = policy or Policy(origin=ORIGIN)
        configure(ROOT_URLCONF=urlconf(*patterns), ROBOTS_POLICY=policy, MIDDLEWARE=middleware, **settings)
        return Client(request.param())

    return make
