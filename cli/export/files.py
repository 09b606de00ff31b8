"""Shows changes to files, or writes all of them."""

import difflib
import os
import shutil
import uuid
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from podfit.errors import PodfitError


class Change(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes


def diff_of(changes: list[Change]) -> bytes:
    """For `git apply` or `patch -p1` in the current directory."""
    lines: list[bytes] = []
    for path, before, after in changes:
        name = os.fsencode(os.path.relpath(path))
        old, new = BytesIO(before or b"").readlines(), BytesIO(after).readlines()
        lines += difflib.diff_bytes(
            difflib.unified_diff, old, new, b"/dev/null" if before is None else b"a/" + name, b"b/" + name
        )
    return b"".join(each if each.endswith(b"\n") else each + b"\n\\ No newline at end of file\n" for each in lines)


def write_all(changes: list[Change]) -> None:
    """Each file is written beside its place first, so a full disk or a locked directory leaves all as they were."""
    drafts = {each: each.path.with_name(f".podfit-{uuid.uuid4().hex}") for each in changes}
    try:
        for (path, before, after), draft in drafts.items():
            if (path.read_bytes() if path.exists() else None) != before:
                raise PodfitError(f"{path} has changed meanwhile, so nothing is written; export again")
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(after)
            if before is not None:
                shutil.copymode(path, draft)
        for change, draft in drafts.items():
            draft.replace(change.path)
    except OSError as error:
        raise PodfitError(f"cannot write in {Path(error.filename or '').parent}: {error.strerror}") from error
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()
