"""CustomNodeConfig, `v1alpha1`. podfit writes only its list of service profiles."""

from podfit.api.base import ApiModel, Json


class ConfigType(ApiModel):
    group: str
    version: str
    resource: str


class TargetConfig(ApiModel):
    config_type: ConfigType
    config_name: str
    config_namespace: str
    hash: str
    """The node's agent fetches the object again when this changes."""


class CncStatus(ApiModel):
    katalyst_custom_config_list: list[TargetConfig] | None = None
    service_profile_config_list: list[TargetConfig] | None = None
    """The ServiceProfileDescriptors of the pods on this node."""


class Cnc(ApiModel):
    """What the Katalyst agent on the node of the same name has to fetch."""

    spec: Json | None = None
    status: CncStatus | None = None
