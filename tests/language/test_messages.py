"""Each spec in messages/ ends with what pdec says of it, in comments. PDEC_UPDATE=1 rewrites those."""

import os
from pathlib import Path

import pytest

from pdec.errors import InputError
from pdec.language import parse_spec

FOLDER = Path(__file__).parent / "messages"
MARK = "#> "


def said_of(text, name):
    try:
        return "\n".join(map(str, parse_spec(text, name, FOLDER).warnings))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pde")), ids=lambda path: path.stem)
def test_message_is_as_recorded(path):
    text = path.read_text("utf-8").partition("\n" + MARK)[0]
    message = said_of(text, path.name)
    recorded = text + "".join(f"\n{MARK}{line}" for line in message.split("\n")) + "\n"
    if os.environ.get("PDEC_UPDATE"):
        path.write_text(recorded, "utf-8")
    assert (": warning: " if path.stem.startswith("warning_") else ": error: ") in message
    assert path.read_text("utf-8") == recorded
