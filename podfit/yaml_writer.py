"""Writes YAML that Kubernetes' tools read as it was meant."""

import re
import sys

import yaml

# PyYAML leaves names such as `1e3` and `y` bare, which Go reads as a number and a truth value.
_NOT_TEXT_IN_GO = re.compile(r"[ynYN]|[-+.]*[0-9][-+0-9a-fA-FoOxX._]*")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        style = "|" if "\n" in text else '"' if _NOT_TEXT_IN_GO.fullmatch(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(document: object, *, indent: int = 2, flow: bool = False) -> str:
    return yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, indent=indent, default_flow_style=flow, width=sys.maxsize
    )
