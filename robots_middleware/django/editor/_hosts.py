"""Which hosts the site answers on, as far as its settings tell."""

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from ..._plumbing.errors import closest
from ..._plumbing.urls import host_of
from ..._site.host_keys import keys_for
from .._project import project_hosts


def _name(host: str) -> str:
    return split_domain_port(host)[0]


def is_domain(host: str) -> bool:
    """Whether the public may know the site by it, unlike localhost or an IP address."""
    name, _, ending = _name(host).rpartition(".")
    return bool(name) and ending[:1].isalpha() and ending != "localhost"


def applies(key: str, host: str) -> bool:
    """Whether a row's key matches the host, under either scheme."""
    return not key or key in keys_for("https", host) or key in keys_for("http", host)


class SiteHosts:
    def __init__(self, viewed_from: str) -> None:
        """`viewed_from` is the host that the admin is open on."""
        self.viewed_from = viewed_from
        engines = project_hosts().by_host
        self.origins = [host_of(origin) for engine in engines.values() if (origin := engine.settings.origin)]
        self.policy_keys = [key for key in engines if key != "*"]
        allowed = [host.lower().lstrip(".") for host in settings.ALLOWED_HOSTS]
        self.named = [host for host in (viewed_from, *self.origins, *self.policy_keys, *allowed) if "*" not in host]

    def is_refused(self, host: str) -> bool:
        """A developer's machine seldom allows the live host, so the policy's own never count as refused."""
        if _name(host) in map(_name, self.named) or not settings.ALLOWED_HOSTS:
            return False
        return not validate_host(_name(host), settings.ALLOWED_HOSTS)

    def is_foreign(self, host: str) -> bool:
        """Where Django accepts any host, the policy's origins tell which are the site's."""
        if self.is_refused(host):
            return True
        accepts_any = "*" in settings.ALLOWED_HOSTS or not settings.ALLOWED_HOSTS
        ours = [f".{_name(named).removeprefix('www.')}" for named in self.named]
        ours += [key.removeprefix("*") for key in self.policy_keys]
        return accepts_any and bool(self.origins) and not validate_host(_name(host), ours)

    def meant_by(self, host: str) -> str | None:
        """The site's host that this one may be a slip for."""
        names = [_name(named) for named in self.named]
        names += [f"www.{name}" for name in names if not name.startswith("www.")]
        meant = None if _name(host) in names else closest(_name(host), names, 0.85)
        return meant if meant and not _name(host).endswith(f".{meant}") else None

    def example_of(self, key: str, others: set[str]) -> str:
        """A host on which the row for this key is in force, and that can be opened if any such is known."""
        candidates = [host for host in self.named if applies(key, host)]
        candidates += [key.replace("*", label) for label in ("www", "any")]
        narrower = [other for other in others if other and other != key and applies(key, other.replace("*", "any"))]
        return next((h for h in candidates if not (key and any(applies(n, h) for n in narrower))), candidates[-1])

    def address_of(self, host: str) -> str:
        """With the port that the admin is open on, since the site's other hosts are served there too."""
        port = split_domain_port(self.viewed_from)[1]
        return f"{host}:{port}" if port and not split_domain_port(host)[1] else host
