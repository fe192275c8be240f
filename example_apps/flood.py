"""Floods the example blog's search page on this machine, as a scraper that poses as Chrome would.

Start the blog first. This prints what the scraper gets, and how long a person waits meanwhile.
"""

import argparse
import asyncio
import itertools
import re
import time
from collections import Counter
from typing import NamedTuple

BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"
PATIENCE = 10
_serial = itertools.count(200)


class Answer(NamedTuple):
    # 0 if there was no answer in time.
    status: int
    text: str
    began: float
    seconds: float


async def ask(port, target, *, version=141, cookie="", patience=PATIENCE):
    began, writer = time.monotonic(), None
    headers = {"Host": f"127.0.0.1:{port}", "User-Agent": BROWSER.format(version), "Accept": "text/html"}
    headers |= {"Cookie": cookie, "Connection": "close"}
    try:
        async with asyncio.timeout(patience):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
            writer.write(f"GET {target} HTTP/1.1\r\n{lines}\r\n".encode())
            text = (await reader.read()).decode(errors="replace")
    except OSError:  # A time-out is one too.
        text = ""
    finally:
        if writer:
            writer.close()
    return Answer(int(text[9:12] or 0), text, began, time.monotonic() - began)


async def at_a_steady_rate(per_second, seconds, request, answers):
    """Sends on time, without waiting for the answers, which it adds to the list as they come."""

    async def one():
        answers.append(await request())

    began = time.monotonic()
    async with asyncio.TaskGroup() as requests:
        for number in range(int(per_second * seconds)):
            await asyncio.sleep(began + number / per_second - time.monotonic())
            requests.create_task(one())


def scrape(port):
    """Each URL and each User-Agent is new."""
    return ask(port, f"/search?q=word{(number := next(_serial))}", version=number)


class Person:
    """Presses the button when there is one, and keeps the cookie."""

    def __init__(self, port):
        self.port, self.cookie, self.presses = port, "", 0

    async def get(self, target):
        answer = await ask(self.port, target, cookie=self.cookie)
        if answer.status != 429:
            return answer
        self.presses += 1
        name, value = re.search(r'name="(.*?)" value="(.*?)"', answer.text[answer.text.index("<form") :]).groups()
        pressed = await ask(self.port, f"{target.partition('?')[0]}?{name}={value}")
        self.cookie = "".join(re.findall(r"(?im)^set-cookie: ([^;]*)", pressed.text))
        return pressed


async def show(port, seconds):
    person, answers = Person(port), []
    if (await person.get("/")).status != 200:
        raise SystemExit(f"The blog does not answer on port {port}. Start it first: python -m example_apps")
    print(f"Sending 100 searches a second for {seconds} s. The blog can serve 10. Try it in your browser meanwhile.")
    print("Nobody is turned away until requests have been queueing for some seconds.")
    print("second  scraper served  turned away  a person's home page  their search")
    flood, began = asyncio.create_task(at_a_steady_rate(100, seconds, lambda: scrape(port), answers)), time.monotonic()
    while not flood.done():
        await asyncio.sleep(1)
        waits = [await person.get(target) for target in ("/", "/search?q=salt")]
        home, search = (f"{each.seconds:.2f} s" if each.status == 200 else "no answer" for each in waits)
        got, answers[:] = Counter(answer.status for answer in answers), []
        print(f"{time.monotonic() - began:6.0f}  {got[200]:14}  {got[429]:11}  {home:>20}  {search:>12}", flush=True)
    print(f"Times that the person had to press the button: {person.presses}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m example_apps.flood", description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--seconds", type=int, default=40, choices=range(1, 301), metavar="1..300")
    options = parser.parse_args()
    asyncio.run(show(options.port, options.seconds))
