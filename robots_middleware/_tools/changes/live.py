"""Asks a running site whether the tags and refusals that a lock or an app states are really served.

A GET of one of its routes might run a job. So only the home page, URLs that cannot exist and those that the owner
names are asked for.
"""

from collections.abc import Callable, Iterator, Sequence

from ..._plumbing.fetch import Fetched, fetch
from ..._plumbing.patterns import PatternIndex, normalize_pattern
from ..._plumbing.urls import target_of
from ..._site.exemptions import exempt_patterns
from ..._site.group_match import judge, match_entry
from ...bots._catalogue import CRAWLER_PURPOSES, catalogue
from ...tags._directives import Tags, parse
from ...tags._merge import header_lines, is_noindex
from ..audit.fetching import NO_SUCH_PAGE
from ..crawling.client import ACCEPT, TIMEOUT, is_redirect
from ..crawling.links import resolve
from ..crawling.sitemap_files import is_on
from .change import OTHERS, Change, Gravity
from .description import Description
from .routes import fits
from .tagging import Tagger

_FEW_BOTS, _MOST_REQUESTS, _MOST_NAMED = 3, 100, 5


class LiveSite:
    def __init__(self, base_url: str, stated: Description, note: Callable[[str], object], named: Sequence[str]) -> None:
        assert stated.code is not None
        self._code, self._document, self._note = stated.code, stated.document, note
        self._home = target_of(f"{base_url}/")
        self._origin = f"{base_url}/".removesuffix(self._home)
        self._named = [target_of(url) for url in named]
        self._tagger = Tagger(stated.code, with_routes=True)

    def changes(self) -> Iterator[Change]:
        yield from self._tag_changes()
        yield from self._refusal_changes()

    def _ask(self, target: str, **headers: str) -> Fetched | None:
        try:
            return fetch(self._origin + target, limit=0, timeout=TIMEOUT, headers={"Accept": ACCEPT, **headers})
        except OSError as error:
            self._note(f"{target} could not be asked: {error}.")
            return None

    def _made_up(self, pattern: str) -> str | None:
        """A URL that the normalised pattern matches and that no page has. None if it matches only real ones."""
        no_such = f"{NO_SUCH_PAGE[1:]}{NO_SUCH_PAGE}"  # Two segments, so that it fits no route with one argument.
        target = pattern.replace("*", no_such).removesuffix("$") + no_such * (not pattern.endswith("$"))
        return target if target.startswith(self._home) and no_such in target.partition("?")[0] else None

    def _samples(self) -> dict[str, bool]:
        """Each target, with whether it gets its tags only if there is such a page."""
        code, named = self._code, self._named
        patterns = {pattern: self._made_up(normalize_pattern(pattern)) for pattern, _ in code.path_tags}
        made_up = [*[self._home + NO_SUCH_PAGE[1:]] * (not code.indexable), *filter(None, patterns.values())]
        asked = [self._home, *made_up[:_MOST_REQUESTS], *named]
        unchecked = [
            *(each for each in patterns if not any(map(PatternIndex([(normalize_pattern(each), 1)]).matches, asked))),
            *(
                template
                for template, route in (code.routes or {}).items()
                if route.tags and not any(fits(template, target.partition("?")[0]) for target in asked)
            ),
            *code.media_tags,
        ]
        if unchecked:
            more = f" and {len(unchecked) - _MOST_NAMED:,} more" * (len(unchecked) > _MOST_NAMED)
            shown = ", ".join(unchecked[:_MOST_NAMED]) + more
            self._note(f"The tags of {shown} were not checked. To have a page requested, name it with --url.")
        return {target: target in named for target in asked}

    def _tag_changes(self) -> Iterator[Change]:
        pending, homes = list(self._samples().items()), [self._home]
        for target, needs_a_page in pending:
            if not (answer := self._ask(target)):
                continue
            # Many a home page leads on to a language.
            onward = resolve(self._origin + target, answer.headers["Location"]) if is_redirect(answer) else ""
            if target == homes[-1] and len(homes) < 5 and is_on(onward, self._origin):
                homes.append(target_of(onward))
                pending.append((homes[-1], True))
                continue
            sent = tuple(d for line in answer.headers.getlist("X-Robots-Tag") for d in parse(line, lenient=True))
            media_type = answer.headers.get("Content-Type", "").partition(";")[0].strip().lower()
            stated = self._tagger.at(target, media_type if answer.status == 200 else "")
            stated = stated if self._code.indexable else tuple(parse("noindex"))
            if lost := tuple(directive for directive in stated if directive not in sent):
                # A proxy in front of the app gives redirects, logins and errors of its own.
                if answer.status == 200 or (answer.status == 404 and not needs_a_page):
                    gravity = Gravity.EXPOSES if is_noindex(lost) else Gravity.MINOR
                    yield _tag_change(target, f"without {', '.join(header_lines(lost))}", gravity, stated, sent)
                else:
                    self._note(f"{target} answers {answer.status}, so its tags could not be checked.")
            elif target in homes and is_noindex(sent) and not is_noindex(stated):
                yield _tag_change(target, "with noindex", Gravity.LEAVES_SEARCH, stated, sent)

    def _refusals(self) -> dict[str, str]:
        """A target that is refused, for one bot of each group."""
        enforcement, found = self._code.enforcement, dict[object, tuple[str, str]]()
        if enforcement is None or enforcement.options["report_only"]:
            return {}
        exempt = PatternIndex((each, True) for each in exempt_patterns(owners=enforcement.exempt, licence_urls=[]))
        for key, entry in enforcement.bots.items():
            # A CDN may refuse a false search engine by itself, and so hide the loss.
            if key not in catalogue() or entry.bot.purpose not in CRAWLER_PURPOSES - {"search"} or " " in key:
                continue
            group = match_entry(entry, self._document._sections, enforcement.bots)
            made_up = (self._made_up(pattern) for pattern, _ in group.section.patterns())
            targets = [self._home, *filter(None, made_up), *self._named]
            refused = (each for each in targets if judge(group, each).breach and not exempt.matches(each))
            if group.section not in found and (target := next(refused, None)):
                found[group.section] = entry.bot, target
        if not found:
            self._note(
                "No refusal was asked for, since no crawler in the catalogue is refused a URL that is safe to try."
            )
        return dict([*found.values()][:_FEW_BOTS])

    def _refusal_changes(self) -> Iterator[Change]:
        status = self._code.enforcement and self._code.enforcement.options["status"]
        for bot, target in self._refusals().items():
            answer = self._ask(target, **{"User-Agent": f"Mozilla/5.0 (compatible; {bot}/1.0) robots-middleware"})
            if answer is None or answer.status in (status, 403):
                continue
            if answer.status in (200, 404):
                summary = f"{bot} is no longer refused at {target}: the live site answers {answer.status}"
                yield Change("refusal", Gravity.OTHER_BOTS, summary, [bot], target, "refused", "served")
            else:
                self._note(f"{target} answers {answer.status} to {bot}, so its refusal could not be checked.")


def _tag_change(target: str, how: str, gravity: Gravity, stated: Tags, sent: Tags) -> Change:
    before, after = (", ".join(header_lines(tags)) for tags in (stated, sent))
    return Change("tags", gravity, f"The live site serves {target} {how}", [OTHERS], target, before, after)
