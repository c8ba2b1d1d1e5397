"""An endpoint's arguments and result, as the checker and the prompt know those of any operation."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..modules.description import Operation, Parameter, Schema
from ..modules.schemas import ACCESS, TRUSTED, kinds_of, properties, required_names
from ..modules.traits import Traits
from ..modules.untyped import either_object
from ..values import shapes
from ..values.plain import python_copy
from .document import OpenApiError, object_at
from .endpoints import FORM, MULTIPART, Body, Endpoint, is_json
from .requests import Layout
from .service import Service

_FILE = {"type": "string", ACCESS: "read", "description": "The path of a file to send."}
_PAGES = {"type": "integer", "description": "Fetch all pages, if they are at most this many, and join them."}


def operation_of(module_id: str, endpoint: Endpoint, service: Service) -> Operation:
    replies = _Replies(endpoint, service)
    arguments = _Arguments(endpoint, service, replies)
    return Operation(
        module=module_id,
        name=None,
        description=endpoint.description,
        parameters=arguments.parameters,
        extra=arguments.extra,
        run=partial(service.call, arguments.layout),
        is_async=True,
        output=replies.shape,
        output_schema=replies.schema,
        validate=arguments.validate,
        touches={"net": (service.host(endpoint),)},
        traits=Traits(
            read_only=endpoint.method in ("GET", "HEAD"),
            idempotent=endpoint.method in ("PUT", "DELETE", "OPTIONS"),
            borrows=True,
            resolves_paths=True,
        ),
    )


class _Replies:
    """What a success may be. Where the document does not say, that is anything."""

    def __init__(self, endpoint: Endpoint, service: Service) -> None:
        self.json_types: list[str] = []
        self.may_be_text = False
        self.has_links = False
        described = []
        with suppress(OpenApiError):
            described = [self._schema(service.document.resolved(each)) for each in endpoint.responses]
        if endpoint.method == "HEAD" or not any(described):
            described = [{}]
        alternatives = [{"type": "null"} if each is None else each for each in described]
        self.schema = service.definitions.standalone(
            alternatives[0] if len(described) == 1 else {"anyOf": alternatives}
        )
        self.shape = service.definitions.reader(self.schema).shape(self.schema)

    def _schema(self, response: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """None for a response with no body."""
        self.has_links |= "link" in map(str.lower, object_at(response, "headers"))
        content = object_at(response, "content")
        if json_type := next(filter(is_json, content), None):
            self.json_types.append(json_type)
            return object_at(content[json_type], "schema")
        if not content:
            return None
        self.may_be_text = True
        return object_at(content["*/*"], "schema") if "*/*" in content else {"type": "string"}


class _Arguments:
    """The parameters, and then the body's fields, under one set of names."""

    def __init__(self, endpoint: Endpoint, service: Service, replies: _Replies) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.extra: Parameter | None = None
        self.validate: Callable[[Any], None] | None = None
        self.layout = Layout(endpoint, accept=", ".join(dict.fromkeys(replies.json_types)) or "*/*")
        self.layout.may_be_text = replies.may_be_text

        declared = [each for each in endpoint.parameters if not service.is_set_by_the_host(each)]
        body_schema = object_at(endpoint.body.content, "schema") if endpoint.body else {}
        root = service.definitions.standalone({"prefixItems": [*map(_schema_of, declared), body_schema]})
        *schemas, body_schema = root["prefixItems"]
        self._schemas = service.definitions.reader(root)
        for parameter, schema in zip(declared, schemas):
            is_required = parameter["in"] == "path" or parameter.get("required") is True
            name = self._add(parameter["name"], parameter["in"], schema, is_required)
            self.layout.parameters[name] = parameter
        if endpoint.body:
            self._add_body(endpoint.body, body_schema)
        if endpoint.method == "GET" and replies.has_links and replies.shape.kinds & ~shapes.NULL == shapes.LIST:
            self.layout.pages = self._add("pages", "all", _PAGES, is_required=False)

    def _add(self, name: str, location: str, schema: Any, is_required: bool) -> str:
        """Gives the argument's name, which starts with its location if the plain one is taken."""
        while name in self.parameters:
            name = f"{location}_{name}"
        self.parameters[name] = self._schemas.parameter(name, schema, is_required)
        return name

    def _add_body(self, body: Body, schema: Schema) -> None:
        has_fields = is_json(body.media_type) or body.media_type in (FORM, MULTIPART)
        variants = self._schemas.variants(schema)
        objects = [each for each in variants if has_fields and kinds_of(each) & shapes.OBJECT]
        if any(map(properties, objects)):
            self._add_fields(body, [each for each in objects if properties(each) or required_names(each)])
            return
        if not has_fields:
            is_file = self._is_binary(schema) or body.media_type == "application/octet-stream"
            schema = _FILE if is_file else {"type": "string"}
        self.layout.body = self._add("body", "request", schema, body.is_required)
        if schema is _FILE:
            self.layout.files.add(self.layout.body)

    def _add_fields(self, body: Body, variants: list[Schema]) -> None:
        """`variants` are the objects that the body may be."""
        merged = either_object(variants)
        fields = properties(merged).copy()
        for name in required_names(merged):
            fields.setdefault(name, {})
        in_replies = {name for name, inner in fields.items() if self._schemas.flatten(inner).get("readOnly") is True}
        for field, schema in fields.items():
            if field in in_replies:
                continue
            files = self._as_files(schema) if body.media_type == MULTIPART else None
            name = self._add(field, "body", files or schema, body.is_required and field in required_names(merged))
            self.layout.fields[name] = field
            if files:
                self.layout.files.add(name)
        if (more := next((each["additionalProperties"] for each in variants if _takes_more(each)), None)) is not None:
            self.extra = self._schemas.parameter("", more)
        self._validate_together(variants, in_replies)

    def _validate_together(self, variants: list[Schema], in_replies: Container[str]) -> None:
        """Which fields are required may depend on the others, and on whether there is a body at all."""
        sent = [each | {"required": [n for n in required_names(each) if n not in in_replies]} for each in variants]
        validate_body = self._schemas.validator(sent[0] if len(sent) == 1 else {"anyOf": sent}, "body")

        def validate(arguments: dict[str, Any]) -> None:
            if (fields := self.layout.body_fields(arguments)) is not None:
                validate_body(python_copy(fields))

        self.validate = validate

    def _is_binary(self, schema: Any) -> bool:
        return any(
            each.get("format") == "binary" or "contentMediaType" in each for each in self._schemas.variants(schema)
        )

    def _as_files(self, schema: Any) -> Schema | None:
        """The schema of the paths that a plan gives for a file or a list of them. None for any other field."""
        if self._is_binary(schema):
            return _FILE
        if any(self._is_binary(each.get("items")) for each in self._schemas.variants(schema)):
            return {"type": "array", "items": _FILE, "description": "The paths of files to send."}
        return None


def _takes_more(schema: Schema) -> bool:
    """Only where the document says so, or no misspelled field could be refused."""
    return schema.get("additionalProperties", False) is not False


def _schema_of(parameter: Mapping[str, Any]) -> Mapping[str, Any]:
    holder = next(iter(object_at(parameter, "content").values()), parameter)
    schema = object_at(holder, "schema") or ({"type": "string"} if parameter["in"] == "path" else {})
    return {**schema, **{key: parameter[key] for key in ("description", TRUSTED) if parameter.get(key)}}
