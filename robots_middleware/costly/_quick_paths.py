"""The costly paths that have been answering at once, such as a health check. Turning those away gains nothing."""

from collections.abc import Iterable

from ._overload import Place
from ._saved_state import MOST_QUICK_PATHS, SavedState

_AT_ONCE = 0.01
# With this many of its requests running, a path has stopped answering at once, although no answer has shown it yet.
_MOST_RUNNING = 4


class QuickPaths:
    """The caller holds a lock."""

    def __init__(self, checksums: Iterable[int]) -> None:
        # From the least recently answered.
        self._paths = dict.fromkeys(checksums)
        self._is_saved = True

    def has(self, place: Place, running: Iterable[Place]) -> bool:
        if place.path not in self._paths:
            return False
        others = [other.path == place.path for other in running]
        place.is_among_other_paths = not all(others)
        return sum(others) < _MOST_RUNNING

    def note(self, place: Place) -> None:
        paths, was_quick = self._paths, place.path in self._paths
        # A health check that is slow in a flood of other pages is not to blame for that.
        is_quick = place.ended - place.began < _AT_ONCE or (was_quick and place.is_among_other_paths)
        paths.pop(place.path, None)
        if is_quick:
            paths[place.path] = None
            if len(paths) > MOST_QUICK_PATHS:
                del paths[next(iter(paths))]
        self._is_saved &= is_quick == was_quick

    def save(self, saved: SavedState) -> None:
        if not self._is_saved:
            saved.write_paths(self._paths)
            self._is_saved = True
