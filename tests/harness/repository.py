"""Writes sizes into files, as `podfit export --into` does, without a cluster."""

from cli.export.command import edits_in
from cli.export.files import write_all
from cli.export.sizes import Sized
from podfit.api.kinds import DEPLOYMENT
from podfit.api.size import Size
from podfit.api.workload import summarize_workload
from tests.harness import container, objects


def requests(**amounts):
    return Size.of(amounts)


def advice(name="web", namespace="shop", **sizes):
    """`sizes` are by container."""
    body = objects.workload(name=name, containers=[container(each) for each in sizes])
    body["metadata"]["namespace"] = namespace
    return Sized(summarize_workload(DEPLOYMENT, body), sizes, body)


def lay_out(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def export_into(directory, *exported, chart=None, values=(), release=""):
    """The new text of each file that changed, and the notes. A second run must change nothing."""
    notes, helm = [], (chart, list(values), release)
    changes, _ = edits_in(directory, list(exported), notes, *helm)
    write_all(changes)
    assert not changes or edits_in(directory, list(exported), [], *helm)[0] == []
    texts = {str(each.path.relative_to(directory.resolve())): each.path.read_bytes().decode() for each in changes}
    return texts, "\n".join(notes).replace(f"{directory}/", "")
