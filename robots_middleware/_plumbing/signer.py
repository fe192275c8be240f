"""The Signature-Agent header, by which an agent that browses says who runs it (Web Bot Auth).

It is a declaration, as a User-Agent is. The two together are a client's claim: one string, with a line for each,
so that whatever is worked out from it can be cached by it.
"""

import re

MAX_HEADER = 1024

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_URL = rf"https?://((?:{_LABEL}\.){{0,9}}{_LABEL})\.?(?::443|(:[0-9]{{1,5}}))?(?:/[^\s\";,]*)?"
# The draft has `name="URL"`, and ignores a member with parameters. Real signers send an origin, quoted or not.
_member = re.compile(rf'(?:([a-z*][a-z0-9_.*-]*)=)?("?){_URL}\2', re.IGNORECASE | re.ASCII).fullmatch


def first_member(header: str) -> tuple[str, str]:
    """Its name, if it has one, and its host with any unusual port. Both are empty if the header is malformed."""
    for text in header.split(",") if len(header) <= MAX_HEADER else ():
        if member := _member(text.strip(" \t")):
            return member[1] or "", member[3].lower() + (member[4] or "")
    return "", ""


def claim_of(user_agent: str, header: str) -> str:
    signer = header and first_member(header)[1]
    # Only the standard library's own server lets a line break into a header.
    user_agent = user_agent.replace("\n", " ")
    return f"{user_agent}\n{signer}" if signer else user_agent


def typed_claim(agent: str) -> str:
    """For a tool, which is given a User-Agent, a bot's name, or a signer's host or origin."""
    is_host = "." in agent and "/" not in agent
    return claim_of(agent, f"https://{agent}" if is_host else agent)


def signer_in(claim: str) -> str:
    return claim.partition("\n")[2]


def name_of(signer: str) -> str:
    return signer.partition(":")[0]
