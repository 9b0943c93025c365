"""Debian's Chromium, unpacked into the tool cache and driven by Playwright."""

import contextlib
import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from e2e.node import debian
from e2e.sandbox import tools

PACKAGES = ("chromium", "fonts-inter", "fonts-dejavu-core")
# Without these, Chromium tries to reach its makers' servers.
OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
)
# Pages get the same fonts on every machine.
FONTS = """<fontconfig>
<dir>{root}/usr/share/fonts</dir>
<cachedir>{root}/font-cache</cachedir>
<alias><family>system-ui</family><prefer><family>Inter</family></prefer></alias>
<alias><family>sans</family><prefer><family>Inter</family></prefer></alias>
<alias><family>sans-serif</family><prefer><family>Inter</family></prefer></alias>
<alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
"""


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """A headless browser that makes no request of its own."""
    root = tools.cached("-".join(PACKAGES), _install)
    libraries = root / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
    environment: dict[str, str | float | bool] = {
        **os.environ,
        "LD_LIBRARY_PATH": f"{libraries}:{libraries}/pulseaudio",
        "FONTCONFIG_FILE": str(root / "fonts.conf"),
    }
    with sync_playwright() as playwright:
        program = root / "usr/lib/chromium/chromium"
        flags = [*OFFLINE, "--disable-gpu", "--no-proxy-server"]
        with playwright.chromium.launch(executable_path=program, args=flags, env=environment) as browser:
            yield browser


def _install(root: Path) -> None:
    debian.unpack(PACKAGES, root, standalone=False)
    (root / "fonts.conf").write_text(FONTS.format(root=root))
