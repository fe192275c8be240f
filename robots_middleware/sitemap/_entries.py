"""What a sitemap says about one page. Values are checked here; URLs are checked when the sitemap is built."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from numbers import Number
from typing import Any, TypeVar

from .._plumbing.errors import PolicyError, as_strings, check_bool, check_int, check_number, suggest

T = TypeVar("T")

CHANGE_FREQUENCIES = frozenset({"always", "hourly", "daily", "weekly", "monthly", "yearly", "never"})
_HREFLANG = re.compile(r"x-default|[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")
_NEWS_LANGUAGE = re.compile(r"zh-cn|zh-tw|[a-z]{2,3}")


class _Value:
    __slots__: tuple[str, ...] = ()

    def _fields(self) -> dict[str, Any]:
        return {name: value for name in self.__slots__ if (value := getattr(self, name)) not in (None, ())}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(getattr(self, self.__slots__[0]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={v!r}' for name, v in self._fields().items())})"


def _moment(value: object, field: str) -> date:
    if isinstance(value, str):
        try:
            value = date.fromisoformat(value) if len(value) == 10 else datetime.fromisoformat(value)
        except ValueError:
            raise PolicyError(f"{field}: {value!r} is not an ISO 8601 date or time") from None
    if not isinstance(value, date):
        raise PolicyError(f"{field}: expected a date or a datetime, not {value!r}")
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and value.utcoffset() is None else value


def _decimal(value: Any, field: str, highest: int) -> float:
    # A database column gives a Decimal.
    is_number = isinstance(value, Number) and not isinstance(value, bool | complex)
    return check_number(float(value) if is_number else value, field, 0, highest)


def _text(value: object, field: str, longest: int = 2048) -> str:
    text = "" if value is None or isinstance(value, bytes) else str(value)
    if not text.strip() or len(text) > longest:
        raise PolicyError(f"{field}: expected text of 1 to {longest:,} characters, not {value!r:.80}")
    return text


def _several(value: object, kind: type[T], field: str) -> tuple[T, ...]:
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    items = tuple(Image(item) if kind is Image and isinstance(item, str) else item for item in items)
    if len(items) > 1000 or not all(isinstance(item, kind) for item in items):
        raise PolicyError(f"{field}: expected at most 1,000 {kind.__name__} objects")
    return items


class Image(_Value):
    """An image on the page. It may be on another host."""

    __slots__ = ("loc",)

    def __init__(self, loc: str) -> None:
        self.loc = loc


class Video(_Value):
    """A video on the page. It needs `content_loc` (the media file) or `player_loc`."""

    __slots__ = (
        *(
            "thumbnail_loc",
            "title",
            "description",
            "content_loc",
            "player_loc",
            "duration",
            "expiration_date",
        ),
        *("rating", "view_count", "publication_date", "tags", "family_friendly", "requires_subscription"),
        *("uploader", "live"),
    )

    def __init__(
        self,
        thumbnail_loc: str,
        title: str,
        description: str,
        *,
        content_loc: str | None = None,
        player_loc: str | None = None,
        duration: int | None = None,
        expiration_date: date | None = None,
        rating: float | None = None,
        view_count: int | None = None,
        publication_date: date | None = None,
        tags: str | Iterable[str] = (),
        family_friendly: bool | None = None,
        requires_subscription: bool | None = None,
        uploader: str | None = None,
        live: bool | None = None,
    ) -> None:
        def optional(check: Any, value: T | None, *details: object) -> T | None:
            return None if value is None else check(value, *details)

        if content_loc is None and player_loc is None:
            raise PolicyError("content_loc: a video needs content_loc or player_loc")
        self.thumbnail_loc, self.content_loc, self.player_loc = thumbnail_loc, content_loc, player_loc
        self.title = _text(title, "title", 100)
        self.description = _text(description, "description")
        self.duration = optional(check_int, duration, "duration", 1, 28_800)
        self.expiration_date = optional(_moment, expiration_date, "expiration_date")
        self.rating = optional(_decimal, rating, "rating", 5)
        self.view_count = optional(check_int, view_count, "view_count", 0)
        self.publication_date = optional(_moment, publication_date, "publication_date")
        self.tags = as_strings(tags, "tags")
        if len(self.tags) > 32:
            raise PolicyError(f"tags: a video may have 32 at most, not {len(self.tags)}")
        self.family_friendly = optional(check_bool, family_friendly, "family_friendly")
        self.requires_subscription = optional(check_bool, requires_subscription, "requires_subscription")
        self.uploader = optional(_text, uploader, "uploader", 255)
        self.live = optional(check_bool, live, "live")


class News(_Value):
    """Marks the page as a news article. Google wants only those of the last two days."""

    __slots__ = ("language", "publication_date", "publication_name", "title")

    def __init__(self, *, title: str, publication_name: str, language: str, publication_date: date) -> None:
        self.title = _text(title, "title")
        self.publication_name = _text(publication_name, "publication_name")
        self.publication_date = _moment(publication_date, "publication_date")
        self.language = str(language).lower()
        if not _NEWS_LANGUAGE.fullmatch(self.language):
            raise PolicyError(f"language: expected a code such as 'en', 'zh-cn' or 'zh-tw', not {language!r}")


class Url(_Value):
    """One page. `loc` is a path from the origin's root, or an absolute URL on the origin.

    `alternates` maps a language, or "x-default", to that version's URL.
    """

    __slots__ = ("loc", "lastmod", "changefreq", "priority", "alternates", "images", "videos", "news")  # noqa: RUF023

    def __init__(
        self,
        loc: str,
        *,
        lastmod: date | str | None = None,
        changefreq: str | None = None,
        priority: float | None = None,
        alternates: Mapping[str, str] | None = None,
        images: Image | str | Iterable[Image | str] = (),
        videos: Video | Iterable[Video] = (),
        news: News | None = None,
    ) -> None:
        self.loc = loc
        # A sitemap makes a million of these, so the usual values skip the general check.
        usual = lastmod is None or type(lastmod) is date or (type(lastmod) is datetime and lastmod.tzinfo is UTC)
        self.lastmod: date | None = lastmod if usual else _moment(lastmod, "lastmod")  # type: ignore[assignment]
        if changefreq is not None and not (isinstance(changefreq, str) and changefreq in CHANGE_FREQUENCIES):
            raise PolicyError(f"changefreq: {changefreq!r} is unknown; {suggest(str(changefreq), CHANGE_FREQUENCIES)}")
        self.changefreq = changefreq
        self.priority = None if priority is None else _decimal(priority, "priority", 1)
        self.alternates = _check_alternates(alternates) if alternates else None
        self.images = _several(images, Image, "images") if images else ()
        self.videos = _several(videos, Video, "videos") if videos else ()
        if news is not None and not isinstance(news, News):
            raise PolicyError(f"news: expected a News object, not {news!r}")
        self.news = news


def _check_alternates(alternates: object) -> dict[str, str]:
    if not isinstance(alternates, Mapping):
        raise PolicyError(f"alternates: expected a mapping such as {{'de': '/de/about'}}, not {alternates!r}")
    for language in alternates:
        if not isinstance(language, str) or not _HREFLANG.fullmatch(language):
            raise PolicyError(f"alternates: {language!r} is not a language such as 'en', 'en-US' or 'x-default'")
    return dict(alternates)
