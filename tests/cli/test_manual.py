"""The manual's generated page is true of the command as it is."""

import runpy

from support import COMMAND, ROOT

DOCS = ROOT / "docs"


def test_the_page_of_flags_is_the_commands_help():
    page = runpy.run_path(DOCS / "tools/flags.py")["page"](str(COMMAND))
    assert (DOCS / "reference/flags.md").read_text() == page, '"make interface" rewrites the page'
