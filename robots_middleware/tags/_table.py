"""A policy's `tags`: directives by path pattern and by media type."""

import mimetypes
import re
from collections.abc import Mapping

from .._plumbing.errors import PolicyError, log
from .._plumbing.patterns import PatternIndex, check_pattern, normalize_pattern, routed_spellings
from .._plumbing.sharing import shared
from .._plumbing.urls import PLAIN_CHARACTERS
from ._decorators import make_tags
from ._marks import Level, Mark, Marks

_MEDIA_TYPE = re.compile(
    r"(application|audio|font|image|message|model|multipart|text|video)/(\*|[a-z0-9][a-z0-9.+_-]*)"
)
# A regular expression tries its alternatives in turn, so with more patterns than this the index is quicker.
_MOST_IN_SHORTCUT = 40


class TagTable:
    def __init__(self, table: object) -> None:
        if not isinstance(table, Mapping):
            raise PolicyError(f"tags: expected a mapping such as {{'/account/': 'noindex'}}, not {table!r}")
        self.by_pattern: list[tuple[str, Mark]] = []
        self.by_media_type: dict[str, Marks] = {}
        for key, value in table.items():
            if not isinstance(key, str):
                raise PolicyError(f"tags: the key {key!r} must be a string: a path pattern or a media type")
            try:
                tags = make_tags([value], None, {})
            except PolicyError as error:
                raise PolicyError(f"tags[{key!r}]: {error}") from None
            source = f"tags[{key!r}]"
            if media_type := _MEDIA_TYPE.fullmatch(key.strip().lower()):
                earlier = self.by_media_type.get(media_type[0], ())
                self.by_media_type[media_type[0]] = (*earlier, Mark(Level.MEDIA_TYPE, source, tags))
            elif key.strip().startswith("/"):
                pattern = normalize_pattern(check_pattern(key, "tags"))
                self.by_pattern.append((pattern, Mark(Level.PATH, source, tags)))
            else:
                raise PolicyError(
                    f"tags: {key!r} is neither a path pattern nor a media type such as 'application/pdf'; "
                    f"did you mean {'/' + key!r}?"
                )
        self.by_pattern.sort(key=lambda entry: len(entry[0]))
        self._place = {mark: place for place, (_, mark) in enumerate(self.by_pattern)}
        self._matches = PatternIndex(
            (spelling, mark) for pattern, mark in self.by_pattern for spelling in routed_spellings(pattern)
        ).matches
        self.simple_path, self.simple_path_marks = self._shortcut()

    def _shortcut(self) -> tuple[re.Pattern[str], list[Marks]]:
        """One regular expression that settles most paths, and the marks for each of its groups.

        It matches a path that needs no encoding and that no wildcard can match. The group is its longest prefix.
        """
        if len(self.by_pattern) > _MOST_IN_SHORTCUT:
            return re.compile("(?!)"), []
        spellings = {
            s for pattern, _ in self.by_pattern for s in routed_spellings(pattern) if "?" not in s and "%" not in s
        }
        prefixes = sorted((s for s in spellings if "*" not in s and not s.endswith("$")), key=len, reverse=True)
        pieces = {max(s.removesuffix("$").split("*"), key=len) for s in spellings.difference(prefixes)}
        no_piece = "".join(f"(?!.*{re.escape(piece)})" for piece in pieces)
        groups = "|".join(f"{re.escape(prefix)}()" for prefix in [*prefixes, "/"])
        regex = re.compile(f"(?!//){no_piece}(?>{groups}){PLAIN_CHARACTERS}*+")
        by_prefix = [
            tuple(m for p, m in self.by_pattern if any(map(prefix.startswith, routed_spellings(p) & {*prefixes})))
            for prefix in [*prefixes, "/"]
        ]
        return regex, [(), *by_prefix]

    def check_prefix(self, mount: str) -> None:
        """Patterns are matched against the public path, which is easily forgotten."""
        for pattern, mark in self.by_pattern:
            start = pattern.partition("*")[0].partition("?")[0].removesuffix("$")
            if not (start.startswith(f"{mount}/") or f"{mount}/".startswith(start)):
                log.warning(
                    "%s matches nothing under %.200s, where the app is served. Put that before it.", mark.source, mount
                )

    def for_target(self, target: str) -> Marks:
        """From the shortest pattern to the longest."""
        found = self._matches(target)
        return tuple(sorted(found, key=self._place.__getitem__)) if len(found) > 1 else found

    def for_extension(self, path: str) -> Marks:
        """Those of the media type that a file of this name is sent with."""
        if not (self.by_media_type and "." in path):
            return ()
        media_type, compression = mimetypes.guess_type(path.rpartition("/")[2].rpartition(":")[2], strict=False)
        return self.for_content_type(media_type) if media_type and not compression else ()

    def for_content_type(self, content_type: str) -> Marks:
        media_type = content_type.partition(";")[0].strip().lower()
        family = self.by_media_type.get(media_type.partition("/")[0] + "/*", ())
        return family + self.by_media_type.get(media_type, ())


def tag_table(table: object) -> TagTable:
    if isinstance(table, Mapping) and all(isinstance(value, str | list | tuple) for value in table.values()):
        return shared((TagTable, repr(list(table.items()))), lambda: TagTable(table))
    return TagTable(table)
