"""Steps into Django's handler, which stands outside all of MIDDLEWARE."""

from collections.abc import Callable

from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase

from .._engine.engine import TEXT_NAMES, Engine
from .._engine.outer_layer import tag_from_outside
from .._plumbing.request import SEEN_KEY, Request, serving
from .._plumbing.waiting import Steps, run, run_async
from . import _responses
from ._project import DjangoFramework, project_hosts

Finish = Callable[[HttpResponseBase], Steps[HttpResponseBase]]
# Run for each request. Its result is called with the response, and may replace that.
Watcher = Callable[[HttpRequest], Steps[Finish]]


def _watch(handler: BaseHandler, watcher: Watcher) -> None:
    get_response, get_response_async = handler.get_response, handler.get_response_async

    def watched(request: HttpRequest) -> HttpResponseBase:
        finish = run(watcher(request))
        return run(finish(get_response(request)))

    async def watched_async(request: HttpRequest) -> HttpResponseBase:
        finish = await run_async(watcher(request))
        return await run_async(finish(await get_response_async(request)))

    vars(handler).update(get_response=watched, get_response_async=watched_async)


def tag_outer_responses(handler: BaseHandler, translate: Callable[[HttpRequest], Request]) -> None:
    """Middleware that stands above ours, such as WhiteNoise or a cache, answers some requests by itself."""

    def watcher(native: HttpRequest) -> Steps[Finish]:
        chosen: list[Engine] = []
        native.META[SEEN_KEY] = chosen.append
        hosts = project_hosts()
        if editor := hosts.framework.editor:
            yield from editor.catch_up(translate(native))

        def finish(response: HttpResponseBase) -> Steps[HttpResponseBase]:
            headers = _responses.headers_for_tagging(response)
            tagged = yield from tag_from_outside(
                hosts, translate(native), chosen, response.status_code, headers, TEXT_NAMES
            )
            return response if tagged is None else _responses.with_tags(response, tagged)

        return finish

    _watch(handler, watcher)


class WrappedDjango(DjangoFramework):
    """A project behind a plain adapter. The editor belongs to ROBOTS_POLICY, so it plays no part."""

    def __init__(self, handler: BaseHandler) -> None:
        super().__init__(with_editor=False)
        _watch(handler, self._note_request)

    def _note_request(self, native: HttpRequest) -> Steps[Finish]:
        yield from ()
        request = serving.get()
        if request and request.site.framework is self:
            request.matched = native

        def note_answer(response: HttpResponseBase) -> Steps[HttpResponseBase]:
            yield from ()
            if request and request.matched is native:
                request.answer = request.answer or response
            return response

        return note_answer
