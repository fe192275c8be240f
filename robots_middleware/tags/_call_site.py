"""Tells whether a marked view takes the place of the bare one, by looking at the code that called the decorator.

`@noindex` above a route decorator, and `view = noindex(view)` after one, mean "this view, wherever it is routed".
`app.get("/b")(noindex(view))` means "only at /b". In all three the decorator is handed the same function, which may
already have a route, so only the caller's code shows the difference. It is read here and now, and no frame is kept.
"""

from functools import lru_cache
from types import CodeType, FrameType

# A project's own decorator may call ours through a few helpers.
_MOST_HELPERS = 3


def replaces_view(caller: FrameType, name: str) -> bool:
    """`name` is the view's."""
    return _is_decorating(caller, name) or _is_assigned_to(caller, name)


def _is_decorating(caller: FrameType, name: str) -> bool:
    """Whether the caller is at the decorator lines of a function, or is itself a decorator on the one of this name."""
    frame: FrameType | None = caller
    for _ in range(1 + _MOST_HELPERS):
        if frame is None:
            break
        line = frame.f_lineno
        # A function's first line is that of its first decorator. Lambdas have names in angle brackets.
        for code in reversed(frame.f_code.co_consts):
            if type(code) is CodeType and code.co_firstlineno <= line:
                may_be_it = code.co_name == name or (frame is caller and code.co_name[0] != "<")
                if may_be_it and any((number or 0) >= line for *_, number in code.co_lines()):
                    return True
                break
        frame = frame.f_back
    return False


def _is_assigned_to(caller: FrameType, name: str) -> bool:
    """Whether the statement that is running ends by storing a value under this name."""
    code = caller.f_code
    if name not in (*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars):
        return False
    return next((stored for offset, stored in _statement_ends(code) if offset > caller.f_lasti), None) == name


# A module may mark hundreds of views in a row.
@lru_cache(maxsize=8)
def _statement_ends(code: CodeType) -> list[tuple[int, object]]:
    """The offset of each instruction that ends a statement, and the variable that it stores, if any."""
    import dis

    ends = []
    for instruction in dis.get_instructions(code):
        if instruction.opname.startswith(("STORE_", "POP_TOP", "RETURN_")):
            # From Python 3.13, one instruction may store a name and then load another.
            stored = instruction.argval[0] if isinstance(instruction.argval, tuple) else instruction.argval
            ends.append((instruction.offset, None if instruction.opname == "STORE_ATTR" else stored))
    return ends
