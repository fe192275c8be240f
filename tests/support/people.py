"""User-Agents of people's browsers and apps, written in the shapes that such software sends. None may be refused."""

import os
from pathlib import Path

_WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
_WINDOWS = f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {_WEBKIT}"
_IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko)"
_CHROME = "Chrome/141.0.0.0 Safari/537.36"


def _android(model, ending=""):
    return f"Mozilla/5.0 (Linux; Android 14; {model}) {_WEBKIT} Chrome/141.0.0.0 Mobile Safari/537.36 {ending}".strip()


OUR_OWN = [
    f"{_WINDOWS} {_CHROME}",
    f"{_WINDOWS} {_CHROME} Edg/141.0.0.0",
    f"{_WINDOWS} Chrome/138.0.0.0 YaBrowser/25.8.0.0 Safari/537.36",
    f"{_WINDOWS} Code/1.104.0 Chrome/138.0.7204.100 Electron/37.3.1 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
    "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0)",
    "Opera/9.80 (Android; Opera Mini/36.2.2254/191.304; U; en) Presto/2.12.423 Version/12.16",
    "Lynx/2.9.2 libwww-FM/2.14 SSL-MM/1.4.1",
    "w3m/0.5.3",
    f"{_IPHONE} Version/18.5 Mobile/15E148 Safari/604.1",
    f"{_IPHONE} GSA/380.0.788317806 Mobile/15E148 Safari/604.1",
    f"{_IPHONE} Version/18.5 Mobile/15E148 DuckDuckGo/7 Safari/605.1.15",
    f"{_IPHONE} Mobile/15E148 [FBAN/FBIOS;FBDV/iPhone16,1;FBMD/iPhone;FBSN/iOS;FBLC/en_GB]",
    f"{_IPHONE} Mobile/15E148 Instagram 390.0.0.28.85 (iPhone16,1; iOS 18_5; en_GB)",
    f"{_IPHONE} Mobile/15E148 [Pinterest/iOS]",
    f"{_IPHONE} Mobile/15E148 [LinkedInApp]",
    f"{_IPHONE} Mobile/15E148 MicroMessenger/8.0.61 NetType/WIFI Language/zh_CN",
    _android("Pixel 9"),
    _android("CUBOT KingKong 9"),
    _android("Yeti X1 Build/UP1A; wv"),
    _android("SM-S921N; wv", "NAVER(inapp; search; 2000; 12.14.1)"),
    _android("SM-S921N; wv", "DaumApps/8.2.0 DaumDevice/mobile"),
    _android("V2309A; wv", "baiduboxapp/15.1.0.10"),
    *("qodercli/0.1.20", "GitHubCopilotChat/0.33.1", "GrokAppAndroid/1.1.2 (Pixel 9; Android 15)", "Snap/13.1"),
    f"{_WINDOWS} Devin/1.2.0 Chrome/138.0.7204.100 Electron/37.3.1 Safari/537.36",
    f"{_IPHONE} Mobile/15E148 Hunyuan/2.40 newsai/3.0",
    "Dalvik/2.1.0 (Linux; U; Android 14; Pixel 9 Build/AD1A)",
]


def people():
    """With a public set as well, where the test data is at hand."""
    directory = os.environ.get("ROBOTS_TEST_DATA")
    public = (Path(directory) / "people-user-agents.txt").read_text("utf-8").splitlines() if directory else []
    return [*OUR_OWN, *public]
