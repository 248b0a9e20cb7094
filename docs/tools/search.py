"""Fails unless the field's usual words find the right page first, in a built site's search index.

Usage: search.py SITE
"""

import json
import sys
from pathlib import Path

from lunr import lunr

EXPECTED = {
    "adjoint": "projectors.html",
    "centre of rotation": "centre.html",
    "flat field": "reconstruction.html",
    "Parker": "reconstruction.html",
    "beam hardening": "corrections.html",
    "tl_scan_create": "repository/include/tomolith/scan.h.html",
}


def main(site: Path) -> None:
    built = json.loads((site / "search/search_index.json").read_text())
    index = lunr("location", ("title", "text"), built["docs"])  # as the site's search/worker.js does
    wrong = []
    for words, page in EXPECTED.items():
        found = [hit["ref"] for hit in index.search(words)[:3]]
        if not found or found[0].partition("#")[0] != page:
            wrong.append(f'a search for "{words}" should find {page} first, but finds {found}')
    sys.exit("\n".join(wrong) or None)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
