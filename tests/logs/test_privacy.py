import pytest

from robots_middleware._tools.traffic.privacy import looks_like_a_secret


@pytest.mark.parametrize(
    ("is_secret", "segments"),
    [
        (
            True,
            "9fK2xQ7vLm0p deadbeefdeadbeef a3f9c2d81b7e k7x2m9q4w8r1t5z3 xKqLmWpZrTsVbN hook-8f3a9c2d41b7 123456789012",
        ),
        (False, "top-10-tips-for-2027 barrierefreiheitserklaerung oauth2 html5-and-css3 AboutUs 2026-12-29 i18n-v2"),
        (False, "annualreport2026 iPhone15Pro FrequentlyAskedQuestions b2bmarketingguide 3d-printing-101 sha256"),
        (False, "covid19vaccination"),
    ],
)
def test_what_looks_like_a_secret(is_secret, segments):
    assert [segment for segment in segments.split() if looks_like_a_secret(segment) != is_secret] == []
