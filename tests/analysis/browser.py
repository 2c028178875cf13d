"""Opens a page from its file in headless Chromium."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
needs_browser = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --enable-logging=stderr"
)


class Page(HTMLParser):
    """A page's text, and the tags and attributes that it is built of."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.attributes = "", set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    @property
    def outside_links(self):
        links = [value for name, value in self.attributes if name in ("src", "href", "xlink:href")]
        return [link for link in links if not link.startswith(("#", "data:"))]


def open_page(file, profile):
    """The page as the browser built it, and the lines of its console. No host name resolves."""
    command = [
        CHROMIUM,
        *QUIET.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={profile}",
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    result = subprocess.run(
        [*command, "--dump-dom", file.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return Page(result.stdout), re.findall(r".*:CONSOLE.*", result.stderr)
