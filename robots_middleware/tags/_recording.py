"""What marks do as a request runs. A mark belongs to a response, and not to a page that only used that response."""

from typing import Any

from .._plumbing.request import Request, serving
from ._marks import Level, Mark, Marks

RUNNING, RAISED = object(), object()


class Call:
    """A call that the route's view made to a marked view."""

    def __init__(self, request: Request, mark: Mark) -> None:
        self._request: Any = request
        self.mark = mark
        self.result: Any = RUNNING

    def end(self, result: object) -> None:
        request, self._request = self._request, None
        # What a sync wrapper of an async view returns has yet to run.
        if not hasattr(result, "__await__"):
            self.result = result
        request.site.framework.on_result(request, result)


def record(mark: Mark) -> None:
    """Put this mark on the current request's response, if there is a request."""
    request = serving.get()
    if request and request.site.framework.is_serving(request):
        # Of two marks on one level the later counts. A view's outer decorator was applied later, but runs first.
        is_decorator = Level.CLASS <= mark.level <= Level.VIEW
        request.marks = (mark, *request.marks) if is_decorator else (*request.marks, mark)
        request.site.framework.on_record(request, mark)


def begin_call(mark: Mark, view: object) -> Call | None:
    """A marked view is about to run. Returns a `Call` if it depends on the result whether the mark counts."""
    request = serving.get()
    if request is None:
        return None
    framework = request.site.framework
    if mark in framework.route_marks(request):
        return None
    if mark.level is Level.ROUTER or not framework.routed_to_a_page(request, view):
        record(mark)
        return None
    request.calls = (call := Call(request, mark), *request.calls)
    return call


def marks_passed_on(request: Request, status: int | str = 200) -> Marks:
    """The marks of the calls whose result is the response. A view that is still running is sending it itself."""

    def counts(result: object) -> bool:
        if result is RAISED:
            return not str(status).startswith("2")
        return result is RUNNING or (result is not None and result is request.answer)

    return tuple(call.mark for call in request.calls if counts(call.result))
