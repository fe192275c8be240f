"""Mistakes in the entries of a sitemap that we have built."""

import re
from collections.abc import Iterator

from ...sitemap._build import Builder
from ...sitemap._report import BY_STAFF, COSTLY, DUPLICATE
from .findings import Finding

# ISO 639-1 and ISO 3166-1 alpha-2, the only codes that Google reads in hreflang.
_LANGUAGES = """
aa ab ae af ak am an ar as av ay az ba be bg bh bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo
es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka kg
ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn
no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta
te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""
_REGIONS = """
ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bl bm bn bo bq br bs bt bv bw by bz ca cc
cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg eh er es et fi fj fk fm fo fr ga gb gd
ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr ht hu id ie il im in io iq ir is it je jm jo jp ke kg kh
ki km kn kp kr kw ky kz la lb lc li lk lr ls lt lu lv ly ma mc md me mf mg mh mk ml mm mn mo mp mq mr ms mt mu mv mw
mx my mz na nc ne nf ng ni nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw sa sb sc
sd se sg sh si sj sk sl sm sn so sr ss st sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz ua ug um us uy
uz va vc ve vg vi vn vu wf ws ye yt za zm zw
"""


def hreflang_problem(code: str) -> str | None:
    language, *rest = code.lower().split("-")
    region = "-".join(rest[1:] if rest and re.fullmatch("[a-z]{4}", rest[0]) else rest)  # four letters are a script
    if code.lower() == "x-default":
        return None
    if language not in _LANGUAGES.split():
        return f"'{language:.20}' is not a two-letter ISO 639-1 language"
    if region and region not in _REGIONS.split():
        return f"'{region.upper():.20}' is not an ISO 3166-1 region" + ("; write GB" if region == "uk" else "")
    return None


def check_built(builder: Builder, mount: str) -> Iterator[Finding]:
    report = builder.report
    if not builder.count:
        yield Finding("sitemap-empty", "/sitemap.xml", "The sitemap has no URLs.")
    for reason, sentence in report.drops():
        if reason not in (DUPLICATE, BY_STAFF):
            yield Finding("costly-listed" if reason == COSTLY else "sitemap-dropped", "/sitemap.xml", f"{sentence}.")
    for code, page in report.languages.items():
        if problem := hreflang_problem(code):
            yield Finding(
                "hreflang-unsupported", "/sitemap.xml", f"Google ignores hreflang {code!r} on {page}: {problem}."
            )
    if report.outside_mount:
        message = (
            f"{report.outside_mount:,} of its URLs are outside its folder {mount}/, such as {report.outside_example}."
        )
        yield Finding("sitemap-scope", f"{mount}/sitemap.xml", message)
