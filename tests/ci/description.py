"""GitHub's published API description (npm: @octokit/openapi), named by GITHUB_OPENAPI."""

import functools
import json
import os
import re
from pathlib import Path

import jsonschema


def _nullable(node):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    if node.get("nullable") is True:
        return {"anyOf": [{"type": "null"}, node | {"nullable": False}], "x-of": node}
    return node


@functools.cache
def load():
    path = Path(os.environ.get("GITHUB_OPENAPI", ""))
    return Description(path) if path.is_file() else None


class Description:
    def __init__(self, path):
        self.document = json.loads(path.read_bytes(), object_hook=_nullable)
        self.operations = {
            operation["operationId"]: (method.upper(), template, operation)
            for template, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }

    def resolve(self, node):
        while "$ref" in node:
            node = functools.reduce(dict.get, node["$ref"].split("/")[1:], self.document)
        return node

    def validate(self, value, schema):
        whole = {"components": self.document["components"], "allOf": [schema]}
        for error in jsonschema.Draft4Validator(whole).iter_errors(value):
            raise AssertionError(f"{error.json_path}: {error.message:.300}")

    def check_request(self, name, method, path, query, body):
        stated, template, operation = self.operations[name]
        assert method == stated
        assert re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path), path
        parameters = {p["name"]: p for p in map(self.resolve, operation.get("parameters", []))}
        for key, text in query.items():
            assert parameters.get(key, {}).get("in") == "query", f"{name} takes no {key}"
            schema = parameters[key]["schema"]
            self.validate(int(text) if schema.get("type") == "integer" else text, schema)
        if body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            self.validate(body, schema)
            assert set(body) <= set(schema["properties"]), f"{name} takes no such field"

    def reply(self, name, status, facts):
        """The stand-in's facts, completed with whatever else the description requires."""
        responses = self.operations[name][2]["responses"]
        assert str(status) in responses, f"{name} never answers {status}"
        content = self.resolve(responses[str(status)]).get("content")
        if not content:
            return facts
        schema = content["application/json"]["schema"]
        value = self._complete(facts, schema)
        self.validate(value, schema)
        return value

    def _complete(self, value, schema):
        schema = self.resolve(schema)
        if "x-of" in schema:
            return None if value in (None, ...) else self._complete(value, schema["x-of"])
        if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return self._complete(value, choices[0])
        if value is ...:
            blank = {"object": {}, "array": [], "integer": 0, "boolean": False, "string": "x"}
            value = schema["enum"][0] if "enum" in schema else blank[schema.get("type", "object")]
        if isinstance(value, list):
            return [self._complete(item, schema["items"]) for item in value]
        if isinstance(value, dict):
            properties = schema.get("properties", {})
            assert set(value) <= set(properties), f"no such field: {set(value) - set(properties)}"
            whole = dict.fromkeys(schema.get("required", []), ...) | value
            return {key: self._complete(item, properties[key]) for key, item in whole.items()}
        return value
