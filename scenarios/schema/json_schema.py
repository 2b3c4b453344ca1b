"""A JSON Schema of scenario files, for completion in editors. Loading checks far more."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from ...models.platform import Platform
from ...policies.catalog import bundled_policies
from ...policies.policy import parameters_of
from ...traces.catalog import workload_kinds
from ...traces.workloads.device import DdioChoice
from .keys import DdioSettings, ScenarioSettings
from .presets import preset_names

Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_WORKLOAD = {"$comment": "any workload"}  # pydantic refuses a $ref that it has not made itself


class _AsWritten(GenerateJsonSchema):
    """Describes what people write, such as `8MiB`, not the number that it becomes."""

    def function_before_schema(self, schema: Any) -> Schema:
        parsed = super().function_before_schema(schema)
        return parsed if "properties" in parsed else {"anyOf": [parsed, _SCALAR, {"type": "array"}]}

    def function_plain_schema(self, schema: Any) -> Schema:
        """Masks and durations say that they are text; the others are workloads."""
        is_text = schema.get("json_schema_input_schema", {}).get("type") == "str"
        return dict(_SCALAR if is_text else _WORKLOAD)

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> Schema:
    kinds = workload_kinds()
    models: list[type[BaseModel]] = [ScenarioSettings, Platform, *kinds.values()]
    refs, generated = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsWritten
    )
    definitions = _with_workload_refs(generated["$defs"])

    def definition(model: type[BaseModel]) -> Schema:
        found: Schema = definitions[refs[model, "validation"]["$ref"].rpartition("/")[2]]
        return found

    definitions["Workload"] = _by_key("kind", {k: refs[m, "validation"] for k, m in kinds.items()})
    for part in Platform, *(field.annotation for field in Platform.model_fields.values()):
        if isinstance(part, type) and issubclass(part, BaseModel):
            definitions[part.__name__].pop("required", None)  # a preset may supply them
    for choice in DdioChoice, DdioSettings:  # either may be just its mode, as in `ddio: off`
        definitions[choice.__name__] = {"anyOf": [definitions[choice.__name__], _SCALAR]}
    definition(Platform)["properties"]["preset"] = _text_such_as(preset_names())
    top = definition(ScenarioSettings)
    top["properties"]["platform"] = {
        "anyOf": [_text_such_as(preset_names()), refs[Platform, "validation"]]
    }
    top["properties"]["policy"] = _policy()
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **top,
        "title": "waylab scenario",
        "$defs": definitions,
    }


def _with_workload_refs(tree: Any) -> Any:
    if tree == _WORKLOAD:
        return {"$ref": "#/$defs/Workload"}
    if isinstance(tree, dict):
        return {key: _with_workload_refs(value) for key, value in tree.items()}
    return list(map(_with_workload_refs, tree)) if isinstance(tree, list) else tree


def _text_such_as(names: Iterable[str]) -> Schema:
    """Offers the names, and takes a file's too."""
    return {"anyOf": [{"enum": list(names)}, {"type": "string"}]}


def _by_key(key: str, schemas: dict[str, Schema], others_too: bool = False) -> Schema:
    return {
        "type": "object",
        "required": [key],
        "properties": {key: _text_such_as(schemas) if others_too else {"enum": list(schemas)}},
        "allOf": [
            {"if": {"required": [key], "properties": {key: {"const": name}}}, "then": schema}
            for name, schema in schemas.items()
        ],
    }


def _policy() -> Schema:
    parameters = {
        name: {
            "properties": {"name": {}}
            | {key: {"default": value} for key, value in parameters_of(found()).items()},
            "additionalProperties": False,
        }
        for name, found in bundled_policies().items()
    }
    return {"anyOf": [_text_such_as(parameters), _by_key("name", parameters, others_too=True)]}
