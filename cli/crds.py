"""`podfit crds`."""

from typing import Annotated

import typer

from cli.shared.flags import with_settings
from cli.shared.options import on_cluster
from cli.shared.output import print_notes
from podfit.api.crds import crds as katalyst_crds
from podfit.api.crds import standard_crd
from podfit.api.kinds import CRD, STANDARD_VPA
from podfit.errors import PodfitError
from podfit.yaml_writer import as_yaml
from workers.runtime.settings.cluster import ConnectionSettings


@with_settings("context")
def crds(
    settings: ConnectionSettings,
    standard_vpa: Annotated[
        bool, typer.Option("--standard-vpa", help="Add the standard VPA's, unless the cluster has one.")
    ] = False,
) -> None:
    definitions = katalyst_crds()
    if standard_vpa and _has_standard_crd(settings):
        print_notes([f"the cluster has a CRD {STANDARD_VPA.full_name}, so that is left out and stays as it is"])
    elif standard_vpa:
        definitions.append(standard_crd())
    print("".join(f"---\n{as_yaml(each)}" for each in definitions), end="")


def _has_standard_crd(settings: ConnectionSettings) -> bool:
    try:
        return on_cluster(settings, lambda kube, _: kube.find(CRD, "", STANDARD_VPA.full_name)) is not None
    except PodfitError as error:
        raise PodfitError(f"--standard-vpa has to see that the cluster has no such CRD, and cannot: {error}") from error
