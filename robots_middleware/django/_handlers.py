"""Steps into Django's handler, which stands outside all of MIDDLEWARE."""

from collections.abc import Callable
from typing import Any

from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase

from .._plumbing.request import serving
from .._site.framework import Framework
from ._project import DjangoFramework

# Called with each request. It returns the function that is called with the response, and may replace that.
Watcher = Callable[[HttpRequest], Callable[[HttpResponseBase], HttpResponseBase]]


def watch(handler: BaseHandler, watcher: Watcher) -> None:
    get_response, get_response_async = handler.get_response, handler.get_response_async

    def watched(request: HttpRequest) -> HttpResponseBase:
        finish = watcher(request)
        return finish(get_response(request))

    async def watched_async(request: HttpRequest) -> HttpResponseBase:
        finish = watcher(request)
        return finish(await get_response_async(request))

    vars(handler).update(get_response=watched, get_response_async=watched_async)


class WrappedDjango(DjangoFramework):
    """A project behind a plain adapter. The editor belongs to ROBOTS_POLICY, so it plays no part."""

    entry = Framework.entry

    def __init__(self, handler: BaseHandler) -> None:
        super().__init__()
        self.app, self.has_editor, self.edited = None, False, None
        watch(handler, self._note_request)

    def _note_request(self, native: HttpRequest) -> Callable[[Any], Any]:
        request = serving.get()
        if request is None or request.site.framework is not self:
            return lambda response: response
        request.matched = native

        def note_answer(response: HttpResponseBase) -> HttpResponseBase:
            request.answer = response
            return response

        return note_answer
