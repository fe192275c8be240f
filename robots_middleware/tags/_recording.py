"""What marks do as a request runs. A mark belongs to a response, and not to a page that only used that response."""

from typing import Any

from .._plumbing.request import Request, serving
from ._marks import Level, Mark, Marks, restrictions_of

RUNNING, RAISED = object(), object()


class Call:
    """A call that the route's view made to a marked view."""

    def __init__(self, request: Request, mark: Mark) -> None:
        self._request: Any = request
        self.mark = mark
        self.result: Any = RUNNING
        self.is_in_own_request = not request.site.routing.is_serving(request)

    def end(self, result: object) -> None:
        request, self._request = self._request, None
        # What a sync wrapper of an async view returns has yet to run.
        if not hasattr(result, "__await__"):
            self.result = result
        request.site.routing.keep_out_of_caches(request)


def record(mark: Mark) -> None:
    """Put this mark on the current request's response, if there is a request."""
    request = serving.get()
    if request and request.site.routing.is_serving(request):
        # Of two marks on one level the later counts. A view's outer decorator was applied later, but runs first.
        is_decorator = Level.CLASS <= mark.level <= Level.VIEW
        request.marks = (mark, *request.marks) if is_decorator else (*request.marks, mark)
        if mark.tags and mark not in request.site.routing.route_marks(request):
            request.site.routing.keep_out_of_caches(request)


def begin_call(mark: Mark) -> Call | None:
    """A marked view is about to run. Returns a `Call` if it depends on the result whether the mark counts."""
    request = serving.get()
    if request is None:
        return None
    routing = request.site.routing
    if not mark.tags or mark in routing.route_marks(request):
        return None
    if mark.level is Level.ROUTER or not routing.has_chosen_a_view(request):
        record(mark)
        return None
    request.calls = (call := Call(request, mark), *request.calls)
    return call


def marks_passed_on(request: Request, status: int | str = 200) -> Marks:
    """The marks of the calls whose result is the response. A view that is still running is sending it itself."""

    def counts(call: Call) -> bool:
        if call.result is RAISED:
            return not str(status).startswith("2")
        if call.result is RUNNING or request.answer is None:
            return call.result is RUNNING
        if call.is_in_own_request:
            return call.result is request.answer
        return bool(request.site.routing.is_passed_on(request, call.result))

    marks = tuple(call.mark for call in request.calls if counts(call))
    return (restrictions_of(marks),) if marks else ()


def may_have_become(data: object, content_type: str, length: int | None) -> bool:
    """Whether a response of this type and length may be a framework's rendering of the data, and nothing more."""
    if not content_type.startswith(("text/html", "text/plain")):
        return True
    if isinstance(data, str | bytes):
        return length in (None, len(data.encode(errors="replace") if isinstance(data, str) else data))
    # FastHTML's views return elements, alone or several together.
    parts = data if isinstance(data, list | tuple) else [data]
    return any(hasattr(part, "__html__") or hasattr(part, "__ft__") for part in parts)
