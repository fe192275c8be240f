"""Mistakes in what a robots.txt tells crawlers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..._plumbing.training_signal import TRAINING_SIGNAL
from ..._plumbing.urls import normal_target
from ..._site.matcher import Matcher
from ...bots._catalogue import CRAWLER_PURPOSES, catalogue, peoples_names
from ...bots._user_agent import BROWSER_STARTS, PLATFORM_WORDS
from ...robots_txt._group import is_everything
from ...robots_txt._lines import ALLOW, DISALLOW
from ...robots_txt._sections import Section, name_in, whole_name_in
from ..explanation import sample
from .findings import Finding
from .syntax import quoted

MAIN_ENGINES = ("Googlebot", "bingbot")
# A path that only a rule for the whole site matches.
ANY_PAGE = "/~~"
_ASSET_FOLDERS: tuple[str, ...] = (
    "/~/",
    "/static/",
    "/assets/",
    "/css/",
    "/js/",
    "/_next/static/",
    "/wp-content/themes/",
)
_ASSET_FOLDERS += ("/static/css/", "/static/js/", "/assets/css/", "/assets/js/")
_SERVICE_NAME = re.compile(
    r"(?i)^(?:stripe|paypal|adyen|mollie|braintree|klarna|twilio|sendgrid|mailgun|pingdom|site24x7|certbot|cert-manager"
    r"|feedly|feedbin|inoreader|newsblur|miniflux|freshrss|kube-probe)|hook(?:s|shot)?\b|uptime|statuscake|health.?check"
    r"|let.?s.?encrypt"
)
# Each sample is matched against each group, and a file may be hostile.
_MOST_SAMPLES = 200_000


def section_of(rules: Matcher, agent: str) -> Section:
    return rules.group_for(agent).section


def is_closed(section: Section) -> bool:
    shut = not section.allows("/") and not section.allows(ANY_PAGE)
    return shut and not any(rule.allow and section.allows(sample(pattern)) for pattern, rule in section.patterns())


def check_meaning(
    rules: Matcher,
    source: str,
    *,
    live: bool = True,
    assets: Sequence[str] = (),
    note: Callable[[str], object] = lambda text: None,
) -> Iterator[Finding]:
    if live:
        yield from _check_engines(rules, source)
        yield from _check_assets(section_of(rules, "Googlebot"), source, assets)
    yield from _check_escapes(rules, source, note)
    yield from _check_closures(rules, source)
    yield from _check_consent(rules, source)
    yield from _check_names(rules, source)
    yield from _check_services(rules, source) if live else ()


def _check_closures(rules: Matcher, source: str) -> Iterator[Finding]:
    for block in rules.sections.blocks:
        closing = next((line for line in block.rules if line.kind == DISALLOW and is_everything(line.value)), None)
        for name in filter(None, (name_in(line.value) for line in block.agents)) if closing else ():
            if closing and (rule := rules.sections.by_token[name.lower()].winner(ANY_PAGE)) and rule.allow:
                winner = f"{quoted(rule.line)} on line {rule.line.number}"
                message = f"{quoted(closing)} is void for '{name:.60}': {winner} is for it too, and Allow wins a tie."
                yield Finding("disallow-void", source, message, closing.number)
                break


def _check_consent(rules: Matcher, source: str) -> Iterator[Finding]:
    groups = rules.sections.by_token
    if TRAINING_SIGNAL in groups and not is_closed(section := groups[TRAINING_SIGNAL]):
        agents = (line for block in groups.blocks[TRAINING_SIGNAL] for line in block.agents)
        line = next(line for line in agents if TRAINING_SIGNAL in line.value.lower())
        opened, closed = ([rule.value for rule in section.lines if rule.kind == kind][:3] for kind in (ALLOW, DISALLOW))
        extent = f"everything but {', '.join(closed):.200}" if closed else "the whole site"
        extent = extent if section.allows(ANY_PAGE) else f"{', '.join(opened):.200}"
        message = f"An open path is a yes under {TRAINING_SIGNAL}, so this consents to AI training on {extent}."
        yield Finding("training-consent", source, message, line.number)


def _check_names(rules: Matcher, source: str) -> Iterator[Finding]:
    for block in rules.sections.blocks:
        for line in block.agents if any(rule.kind == DISALLOW and rule.value for rule in block.rules) else ():
            token, name = name_in(line.value), whole_name_in(line.value)
            if token in ("", "*") or token.lower() in catalogue() or "," in name:
                continue
            if name.lower() in PLATFORM_WORDS or name.lower().startswith(BROWSER_STARTS):
                message = f"People's browsers send '{name:.60}', so nobody is refused for it."
            elif name.lower() in peoples_names():
                message = f"People's software sends '{name:.60}', so it refuses only a client that says it is a bot."
            elif name != token:
                message = f"Crawlers read '{name:.60}' as '{token:.60}'. Only a client with the whole name is refused."
            else:
                continue
            yield Finding("name-not-enforced", source, message, line.number)


def _check_services(rules: Matcher, source: str) -> Iterator[Finding]:
    for line in (line for block in rules.sections.blocks for line in block.agents):
        name = whole_name_in(line.value)
        if _is_service(name) and is_closed(rules.sections.by_whole_name[name.lower()]):
            message = f"{name:.60} is a service that a site may rely on, and enforcement refuses it everywhere."
            yield Finding("service-blocked", source, message, line.number)


def _is_service(name: str) -> bool:
    if entry := catalogue().get(name.lower()):
        return entry.bot.purpose == "service"
    return bool(_SERVICE_NAME.search(name))


def _check_engines(rules: Matcher, source: str) -> Iterator[Finding]:
    closed = [name for name in MAIN_ENGINES if is_closed(section_of(rules, name))]
    if closed and (rule := section_of(rules, closed[0]).winner("/")):
        everyone, *named = map(is_closed, rules.search_sections())
        chosen_few = everyone and not all(named)
        kind = "site-closed" if "Googlebot" in closed and not chosen_few else "engine-blocked"
        message = f"{quoted(rule.line)} closes the whole site to {' and '.join(closed)}."
        yield Finding(kind, source, message, rule.line.number)


def _check_assets(section: Section, source: str, folders: Sequence[str]) -> Iterator[Finding]:
    if not section.allows(ANY_PAGE):
        return
    folders = [*folders, *(folder + kind for folder in folders for kind in ("css/", "js/"))]
    for folder in (*folders, *_ASSET_FOLDERS):
        for extension in (".css", ".js"):
            rule = section.winner(f"{folder}~{extension}")
            if rule is None or rule.allow:
                continue
            # The usual folders are only guesses, so a rule that covers one by accident (/a) says nothing.
            if folder in folders or folder.strip("/") in rule.line.value or extension in rule.line.value:
                message = f"{quoted(rule.line)} keeps Googlebot from CSS or scripts."
                yield Finding("assets-blocked", source, message, rule.line.number)


def _check_escapes(rules: Matcher, source: str, note: Callable[[str], object]) -> Iterator[Finding]:
    everyone = rules.sections.everyone
    # Where '*' is shut out of everything, a named group is there in order to differ.
    if not everyone.allows(ANY_PAGE):
        return
    hidden = [(sample(pattern), rule) for pattern, rule in everyone.patterns() if not rule.allow]
    hidden, tried = [(target, rule) for target, rule in hidden if not everyone.allows(target)], 0
    for block in rules.sections.blocks:
        names = [name for line in block.agents if (name := name_in(line.value)) and _obeys_star(name)]
        if not names or "*" in names:
            continue
        section = rules.sections.by_token[names[0].lower()]
        if is_closed(section):
            continue
        if (tried := tried + len(hidden)) > _MOST_SAMPLES:
            note(f"The groups from line {block.agents[0].number} of {source} on were not compared with '*'.")
            return
        # An Allow for the very path is deliberate. `Allow: /` rarely is.
        escaped = [
            rule for target, rule in hidden if (own := section.winner(target)) is None or (own.allow and own.length < 2)
        ]
        if escaped:
            more = f" and {len(escaped) - 1} more" if len(escaped) > 1 else ""
            alike = [name for name in names if rules.sections.by_token[name.lower()] is section]
            alike.sort(key=lambda name: name.lower() not in map(str.lower, MAIN_ENGINES))
            who = ", ".join(alike[:20]) + (f" and {len(alike) - 20} more" if alike[20:] else "")
            subject = f"{who} have their own group, so they are" if alike[1:] else f"{who} has its own group, so it is"
            message = f"{subject} not held to {quoted(escaped[0].line)}{more}."
            yield Finding("group-escapes", source, message, block.agents[0].number)


def _obeys_star(name: str) -> bool:
    """Ad and preview bots are commonly given a freer hand than the rest."""
    entry = catalogue().get(name.lower())
    return entry is None or (entry.bot.purpose in CRAWLER_PURPOSES and not entry.ignores_star)


def check_sitemaps_open(matcher: Matcher, source: str, urls: Iterable[str]) -> Iterator[Finding]:
    section = section_of(matcher, "Googlebot")
    for rule in map(section.winner, map(normal_target, urls)) if section.allows("/") else ():
        if rule and not rule.allow:
            yield Finding("sitemap-blocked", source, f"{quoted(rule.line)} covers the sitemap.", rule.line.number)
