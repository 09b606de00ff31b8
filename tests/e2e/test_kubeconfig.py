"""podfit reads kubeconfigs as the real kubectl does. `PODFIT_TEST_SEEDS=0:500` draws more."""

import base64
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from podfit.kube.config import find_target
from podfit.kube.errors import AccessError
from podfit.local import programs
from tests.harness.kubeconfigs import document

SEEDS = range(*map(int, os.environ.get("PODFIT_TEST_SEEDS", "0:12").split(":")))
NAMES = ("one", "two")


@pytest.fixture
async def agreed(sandbox, tmp_path, monkeypatch):
    """What both pick, or None if both refuse."""
    kubectl = await programs.find("kubectl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    # Some builds of kubectl first ask a server for its version, by default one on port 8080.
    monkeypatch.setenv("KUBERNETES_MASTER", sandbox.api_server.url)

    def of_kubectl(kubeconfig, context):
        flags = [f"--{name}={value}" for name, value in (("kubeconfig", kubeconfig), ("context", context)) if value]
        command = [kubectl, "config", "view", "--minify", "--flatten", "-o", "json", *flags]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
        if done.returncode:
            return None
        view = json.loads(done.stdout)
        cluster, user = view["clusters"][0]["cluster"], view["users"][0]["user"]
        authority = base64.b64decode(cluster.get("certificate-authority-data", ""))
        namespace = view["contexts"][0]["context"].get("namespace", "default")
        return view["current-context"], cluster["server"], authority, user["token"], user.get("as", ""), namespace

    def of_podfit(kubeconfig, context):
        try:
            target = find_target(kubeconfig, context)
        except AccessError:
            return None
        file, user = target.cluster.get("certificate-authority"), target.user
        authority = Path(file).read_bytes() if file else b""
        return target.context, target.server, authority, user["token"], user.get("as", ""), target.namespace

    def compare(listed, kubeconfig=None, context=None):
        monkeypatch.setenv("KUBECONFIG", listed)
        picked = of_podfit(kubeconfig, context)
        assert picked == of_kubectl(kubeconfig, context)
        return picked

    return compare


@pytest.mark.parametrize("seed", SEEDS)
def test_several_files(agreed, sandbox, tmp_path, seed):
    draw = random.Random(seed)

    def perhaps(**fields):
        return {name: value for name, value in fields.items() if draw.random() < 0.6}

    def some():
        return draw.sample(NAMES, draw.choice([1, 2, 2]))

    files = []
    for folder in ("a", "b", ".kube"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "ca").write_text(folder)
        # Every file has every user, since only `config view` refuses a context whose user is missing.
        content = {"users": [], "clusters": [], "contexts": [], **perhaps(**{"current-context": draw.choice(NAMES)})}
        for name in NAMES:
            content["users"].append({"name": name, "user": {"token": folder + name, **perhaps(**{"as": folder})}})
        for name in some():
            authority = perhaps(**{"certificate-authority": draw.choice(["ca", f"../{folder}/ca"])})
            cluster = {"server": f"{sandbox.api_server.url}/{folder}/{name}", **authority}
            content["clusters"].append({"name": name, "cluster": cluster})
        for name in some():
            context = {"cluster": draw.choice(NAMES), "user": draw.choice(NAMES), **perhaps(namespace=folder)}
            content["contexts"].append({"name": name, "context": context})
        (tmp_path / folder / "config").write_text(yaml.safe_dump(content))
        files.append(draw.choice([f"{folder}/config", f"{tmp_path}/{folder}/config"]))
    (tmp_path / "empty").touch()
    (tmp_path / "a" / "link").symlink_to("../b/config")
    listed = draw.sample([*files, *files, "empty", "missing", "", "a/link", "~/b/config"], draw.choice([0, 3, 5, 7]))
    kubeconfig, context = draw.choice([None] * 8 + [*files, "missing"]), draw.choice([None, None, *NAMES])
    agreed(":".join(listed), kubeconfig, context)


def test_the_first_current_context_wins(agreed, sandbox, tmp_path):
    for name in "ab":
        content = document({"server": f"{sandbox.api_server.url}/{name}"}, {"token": name}, name)
        (tmp_path / name).write_text(yaml.safe_dump(content))
    assert (agreed("a:b")[0], agreed("a:b", context="b")[0]) == ("a", "b")


SAVED = {
    "BOM and CRLF": (lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), True),
    "UTF-16": (lambda text: text.encode("utf-16"), True),
    "JSON with tabs": (lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(), True),
    "two documents": (lambda text: f"{text}---\ncurrent-context: other\n".encode(), True),
    "a date for a name": (lambda text: text.replace(": test", ": 2025-01-31").encode(), True),
    "UTF-16 with no BOM": (lambda text: text.encode("utf-16-le"), False),
    "a name twice": (lambda text: text.replace("users:\n", "users:\n- name: test\n").encode(), False),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(agreed, sandbox, tmp_path, form):
    save, works = SAVED[form]
    text = yaml.safe_dump(document({"server": sandbox.api_server.url}, {"token": "any", "exec": None}))
    (tmp_path / "config").write_bytes(save(text))
    assert bool(agreed("config")) == works
