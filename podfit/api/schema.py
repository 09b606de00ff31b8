"""Turns a pydantic model into the structural schema that a CRD needs: no references and no unions."""

from collections.abc import Mapping

from pydantic import BaseModel

from podfit.api.base import Json

KEEP_UNKNOWN: Json = {"x-kubernetes-preserve-unknown-fields": True}


def structural_schema(model: type[BaseModel], closed: Mapping[type[BaseModel], Json]) -> Json:
    """Records keep unknown fields, except the `closed` ones, which take only the extra properties given."""
    schema = model.model_json_schema(by_alias=True)
    definitions = schema.pop("$defs", {})
    extras = {record.__name__: properties for record, properties in closed.items()}

    def convert(node: Json) -> Json:
        node = _flatten(node, definitions)
        title = node.pop("title", None)
        if node.get("default") is None:
            node.pop("default", None)
        if "items" in node:
            node["items"] = convert(node["items"])
        if "properties" in node:
            properties = {name: convert(child) for name, child in node["properties"].items()}
            node["properties"] = properties | extras.get(title, {})
            return node if title in extras else node | KEEP_UNKNOWN
        if node.get("additionalProperties") is True:
            del node["additionalProperties"]
            return node | KEEP_UNKNOWN
        if "additionalProperties" in node:
            node["additionalProperties"] = convert(node["additionalProperties"])
        return node

    body = convert(schema)
    standard = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    return {"description": body["description"], "type": "object", "properties": standard | body["properties"]}


def _flatten(node: Json, definitions: Json) -> Json:
    """A copy with `X | None` and references replaced by what they stand for."""
    node = dict(node)
    if {"type": "null"} in node.get("anyOf", ()):
        (node_type,) = (choice for choice in node.pop("anyOf") if choice != {"type": "null"})
        node = node_type | node
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    return node
