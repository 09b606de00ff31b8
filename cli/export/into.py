"""`podfit export --into`."""

import tempfile
from pathlib import Path

from cli.export.files import Change
from cli.export.helm import Release
from cli.export.placing import place
from cli.export.rendering import Source
from cli.export.sized import Sized
from cli.export.tree import Tree
from podfit.errors import PodfitError

_RELEASE_NAME = "meta.helm.sh/release-name"


def edits_in(
    directory: Path, exported: list[Sized], notes: list[str], chart: Path | None, values: list[Path], release: str
) -> tuple[list[Change], list[Sized]]:
    """The proven changes, and the sizes that they give. Nothing is written."""
    try:
        with tempfile.TemporaryDirectory(prefix="podfit-") as scratch:
            source: Source
            if chart:
                source = Release(directory, Path(scratch), chart, values, *_release(exported, release))
            else:
                source = Tree(directory, Path(scratch), notes)
            placed = place(source, exported)
    except OSError as error:
        raise PodfitError(f"cannot read {error.filename or directory}: {error.strerror or error}") from error
    notes += placed.notes
    return sorted(Change(file.path, file.data, data) for file, data in placed.edits.items()), placed.exported


def _release(exported: list[Sized], name: str) -> tuple[str, str]:
    """Its name and namespace. Helm marks what it installs, but Argo CD does not."""
    marked = {(each.workload.annotations.get(_RELEASE_NAME, ""), each.workload.namespace) for each in exported}
    found = {each for each in marked if each[0] and name in ("", each[0])}
    found = found or {(name, namespace) for _, namespace in marked if name}
    if len(found) != 1:
        known = ", ".join(f"{release} in {namespace}" for release, namespace in sorted(found))
        raise PodfitError("name the release with --release, and its namespace with -n" + f": {known}" * bool(known))
    return found.pop()
