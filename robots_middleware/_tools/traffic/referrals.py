"""Which operator's product a visitor came from, by the Referer or by utm_source."""

import re
from functools import lru_cache

# Operators as the catalogue spells them. Only their search engines, assistants and feeds count, and not their mail.
_HOSTS = {
    "Anthropic": r"claude\.(ai|com)",
    "Baidu": r"(m\.)?baidu\.com",
    "Brave": r"search\.brave\.com",
    "Daum": r"(m\.)?search\.daum\.net",
    "DeepSeek": r"chat\.deepseek\.com",
    "DuckDuckGo": r"(\w+\.)?duckduckgo\.com|duck\.ai",
    "Google": r"((gemini|news|images|notebooklm)\.)?google(\.com?)?(\.[a-z]{2})?"
    r"|com\.google\.android\.googlequicksearchbox",
    "Kagi": r"kagi\.com",
    "Meta": r"meta\.ai|((l|lm|m)\.)?(facebook|instagram)\.com",
    "Microsoft": r"(cn\.)?bing\.com|copilot\.(microsoft\.)?com",
    "Mistral": r"chat\.mistral\.ai",
    "Mojeek": r"mojeek\.com",
    "Moonshot AI": r"kimi\.(com|ai|moonshot\.cn)",
    "Naver": r"(m\.)?search\.naver\.com",
    "OpenAI": r"chatgpt\.com|chat\.openai\.com",
    "Perplexity": r"perplexity\.(ai|com)",
    "Qwant": r"qwant\.com",
    "Seznam": r"search\.seznam\.cz",
    "Sogou": r"(m\.)?sogou\.com",
    "Yahoo": r"(\w+\.)?search\.yahoo\.(com|co\.jp)",
    "Yandex": r"yandex(\.com)?(\.[a-z]{2})?|ya\.ru",
    "You.com": r"you\.com",
}
_ANY = re.compile("|".join(f"(?P<operator{number}>{hosts})" for number, hosts in enumerate(_HOSTS.values())))
_OPERATORS = {f"operator{number}": name for number, name in enumerate(_HOSTS)}
_SOURCE = re.compile(r"[?&]utm_source=([\w.-]{1,60})")
# What assistants put into utm_source, where it is not their host.
_SOURCES = {"chatgpt": "OpenAI", "openai": "OpenAI", "perplexity": "Perplexity", "copilot.com": "Microsoft"}
# A redirect, a part of a file and our own 429 are each followed by another request for the same visit.
NO_ARRIVAL = frozenset({206, 301, 302, 303, 307, 308, 429})


@lru_cache(maxsize=512)
def sender_in_referer(referer: str) -> str | None:
    return _operator_of(referer.partition("://")[2][:100].partition("/")[0])


def sender_in_query(target: str) -> str | None:
    source = _SOURCE.search(target)
    return source and (_SOURCES.get(source[1].lower()) or _operator_of(source[1]))


@lru_cache(maxsize=4096)
def _operator_of(host: str) -> str | None:
    match = _ANY.fullmatch(host.lower().removeprefix("www."))
    return _OPERATORS[match.lastgroup or ""] if match else None
