"""`--into` on values files, with the real helm."""

import shutil
from pathlib import Path

import pytest

from podfit.api.size import Size
from podfit.errors import PodfitError
from tests.harness.repository import advice, export_into, lay_out, requests

CUT = requests(cpu="250m", memory="300Mi")
BLOCK = "requests:\n  cpu: 250m\n  memory: 300Mi\n"


def under(*keys, block=BLOCK):
    for key in reversed(keys):
        block = f"{key}:\n" + "".join(f"  {line}\n" for line in block.splitlines())
    return block


def chart(values="", *, at="chart", name="web", annotation="a", **resources):
    """`resources` has the template of each container's."""
    containers = "".join(f"      - name: {each}\n        resources: {text}\n" for each, text in resources.items())
    metadata = f"metadata:\n  name: {name}\n  annotations:\n    note: {annotation}\n"
    return {
        f"{at}/Chart.yaml": f"apiVersion: v2\nname: {Path(at).name}\nversion: 1.0.0\n",
        f"{at}/values.yaml": values,
        f"{at}/templates/web.yaml": f"apiVersion: apps/v1\nkind: Deployment\n{metadata}"
        f"spec:\n  template:\n    spec:\n      containers:\n{containers}",
    }


def value(path):
    return f"{{{{ toJson .Values.{path} }}}}"


def export(directory, files, values, *exported):
    lay_out(directory, files | {"prod.yaml": values})
    texts, notes = export_into(directory, *exported, chart=Path("chart"), values=[Path("prod.yaml")], release="shop")
    assert texts.keys() <= {"prod.yaml"}
    return texts.get("prod.yaml"), notes


@pytest.mark.parametrize(
    ("defaults", "template", "added"),
    [
        ("resources: {}\nroom: {}", value("room"), under("room")),
        ("resources: {}", value("unlisted"), under("unlisted")),
        ("box: {}", '{{ toJson (get .Values "box") }}', under("box")),
        ("db: {a: 1}", "{{ with .Values.db }}{{ toJson .resources }}{{ end }}", under("db", "resources")),
        (
            "cores: 2000m\nram: 1Gi",
            "{requests: {cpu: {{ .Values.cores }}, memory: {{ .Values.ram }} }}",
            "cores: 250m\nram: 300Mi\n",
        ),
    ],
)
def test_the_value_is_found_by_rendering_whatever_its_name(defaults, template, added, tmp_path):
    text, _ = export(tmp_path, chart(defaults, app=template), "# ours\nreplicas: 2\n", advice(app=CUT))
    assert text == "# ours\nreplicas: 2\n" + added


def test_a_subchart_under_an_alias_in_a_chart_with_random_output(tmp_path):
    random = '"{{ randAlphaNum 20 }} {{ now }}"'
    files = chart("resources: {}", app=value("resources"), annotation=random)
    files |= chart("resources: {}", at="chart/charts/redis", name="cache", app=value("resources"))
    files["chart/Chart.yaml"] += "dependencies: [{name: redis, version: 1.0.0, alias: cache}]\n"
    assert export(tmp_path, files, "# none yet", advice("cache", app=CUT))[0] == (
        "# none yet\n" + under("cache", "resources").rstrip()
    )


def test_what_a_preset_gave_is_kept(tmp_path):
    preset = '{"requests": {"cpu": "1", "ephemeral-storage": "50Mi"}, "limits": {"memory": "2Gi"}}'
    template = f"{{{{ if .Values.resources }}}}{value('resources')}{{{{ else }}}}{preset}{{{{ end }}}}"
    kept = BLOCK + "  ephemeral-storage: 50Mi\nlimits:\n  memory: 2Gi\n"
    assert export(tmp_path, chart("resources: {}", app=template), "", advice(app=CUT))[0] == under(
        "resources", block=kept
    )


def test_one_value_for_several_containers_gets_the_largest_size_and_shrinks_none_without_advice(tmp_path):
    files = chart("resources: {requests: {cpu: 1, memory: 1Gi}}", app=value("resources"), other=value("resources"))
    text, notes = export(tmp_path, files, "", advice(app=CUT, other=requests(cpu="400m", memory="100Mi")))
    assert (
        text == under("resources").replace("250m", "400m") and "so it has the largest size: cpu request 400m" in notes
    )
    text, notes = export(tmp_path, files, "", advice(app=CUT))
    assert text is None and "container other of Deployment web in release shop (no advice)" in notes


def test_a_containers_own_value_is_chosen_over_a_shared_one(tmp_path):
    own = "{{ toJson (.Values.app.resources | default .Values.resources) }}"
    files = chart("resources: {}\napp: {resources: {}}", app=own, other=value("resources"))
    shared = "resources:\n  requests: {cpu: 1, memory: 1Gi}\n"
    assert export(tmp_path, files, shared, advice(app=CUT))[0] == shared + under("app", "resources")


def test_containers_that_cannot_be_sized_alone_are_named(tmp_path):
    heap = '"{{ .Values.java.limits.memory }}"'
    defaults = "resources: {}\njava: {limits: {memory: 1Gi}}"
    files = chart(defaults, app=value("resources"), fixed="{}", java=value("java"), annotation=heap)
    text, notes = export(tmp_path, files, "", advice(app=CUT, fixed=CUT, java=Size.of({}, {"memory": "2Gi"})))
    assert text == under("resources")
    assert "fixed is left out, since no value of the chart was found to set its cpu request" in notes
    assert "java is left out, since the edit would also change metadata.annotations.note of Deployment web" in notes


def test_an_edit_that_the_charts_schema_refuses_is_not_written(tmp_path):
    schema = '{"properties": {"resources": {"type": "object", "additionalProperties": false}}}'
    files = chart("resources: {}", app=value("resources")) | {"chart/values.schema.json": schema}
    text, notes = export(tmp_path, files, "", advice(app=CUT))
    assert text is None and "the edit does not render" in notes


def test_values_keep_their_form_and_the_file_that_sets_an_amount_is_edited(tmp_path):
    common = "\ufeff# all\r\nresources:\r\n    requests:\r\n        cpu: '1' # peak\r\n"
    prod = "a: 1\r\n---\r\nimage:\r\n    tag: x"
    lay_out(tmp_path, chart("resources: {}", app=value("resources")) | {"git/all.yaml": common, "git/prod.yaml": prod})
    archive = Path(shutil.make_archive(tmp_path / "packed", "gztar", tmp_path, "chart"))
    files = [Path("all.yaml"), Path("prod.yaml")]
    assert export_into(tmp_path / "git", advice(app=CUT), chart=archive, values=files, release="shop")[0] == {
        "all.yaml": common.replace("'1'", "'250m'"),
        "prod.yaml": prod + "\r\nresources:\r\n    requests:\r\n        memory: 300Mi",
    }


def test_the_release_is_the_workloads_own_and_the_charts_values_are_the_default(tmp_path):
    lay_out(tmp_path, chart("resources: {}\n", name='"{{ .Release.Name }}-web"', app=value("resources")))
    sized = advice("blue-web", app=CUT)
    with pytest.raises(PodfitError, match="name the release with --release"):
        export_into(tmp_path, sized, chart=Path("chart"))
    sized = sized._replace(workload=sized.workload._replace(annotations={"meta.helm.sh/release-name": "blue"}))
    assert export_into(tmp_path, sized, chart=Path("chart"))[0] == {"chart/values.yaml": under("resources")}


def test_values_behind_a_link_out_of_the_directory_are_refused(tmp_path):
    lay_out(tmp_path, chart(at="git/chart", app=value("resources")) | {"theirs.yaml": ""})
    (tmp_path / "git/prod.yaml").symlink_to(tmp_path / "theirs.yaml")
    with pytest.raises(PodfitError, match=r"prod\.yaml is not a file in"):
        export_into(tmp_path / "git", advice(app=CUT), chart=Path("chart"), values=[Path("prod.yaml")], release="shop")
