"""A tool's smaller forms lose prose, and never a parameter or a limit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from littlecoder_status.watchdog.opening.schemas import Definition, full_description, in_the_form
from littlecoder_status.watchdog.opening.signatures import signature_of
from littlecoder_status.watchdog.opening.values import values_in

TEXT = {"type": "string"}


def with_parameters(**properties):
    return {"type": "object", "properties": properties}


def slim(parameters, description="Do it."):
    return in_the_form(Definition("tool", description, parameters), "slim")


def test_the_lossless_form_lacks_only_the_dialect_and_the_definitions_that_nothing_uses():
    page = with_parameters(owner={"$ref": "#/$defs/user"}) | {"description": "A page."}
    user = with_parameters(boss={"$ref": "#/$defs/user"})
    used = with_parameters(page={"$ref": "#/$defs/page"}) | {"$defs": {"page": page, "user": user}}
    given = used | {"$schema": "draft-07", "$defs": used["$defs"] | {"unused": {"$ref": "#/$defs/page"}}}
    assert in_the_form(Definition("tool", "One. Two.", given), "lossless") == Definition("tool", "One. Two.", used)


def test_a_parameter_or_a_value_may_be_called_description():
    values = {"default": {"description": "none"}, "enum": [{"title": "a"}]}
    given = with_parameters(description=TEXT | {"description": "The issue's text."}, title=values, examples=TEXT)
    assert slim(given).parameters == with_parameters(description=TEXT, title=values, examples=TEXT)


@pytest.mark.parametrize(
    "parameters",
    [
        with_parameters(one="string"),
        with_parameters(one={"anyOf": {"description": "x"}}),
        with_parameters(one={"$ref": "https://example.com/other.json"}),
        with_parameters(one=TEXT, two={"$ref": "#/properties/one"}),
        {"properties": ["one"]},
        {"$defs": []},
    ],
)
def test_a_schema_that_is_not_understood_stays_as_it_came(parameters):
    definition = Definition("tool", "One. Two.", parameters | {"$schema": "draft-07"})
    assert in_the_form(definition, "slim") == definition


@pytest.mark.parametrize(
    ("description", "sentence"),
    [
        ("Read a file. It must exist.", "Read a file."),
        ("Run a tool, e.g. make, in a shell.\nBe careful.", "Run a tool, e.g. make, in a shell."),
        ("# Search\n\nFind text in\nthe files\n\n- fast", "Find text in the files"),
        ("- Find files by name\n- It is fast", "Find files by name"),
        ("Open v1.2 of a.txt", "Open v1.2 of a.txt"),
        ("读取文件。文件必须存在。", "读取文件。"),
        ("word " * 100, "word " * 60 + "…"),
        ("", ""),
    ],
)
def test_the_slim_form_has_the_first_sentence(description, sentence):
    assert slim({}, description).description == sentence


def test_the_full_description_names_each_parameter_that_has_one():
    files = {"type": "array", "description": "What to push.", "items": with_parameters(path={"description": "Where."})}
    definition = Definition("push", "Push files. Use one commit.", with_parameters(files=files, force=TEXT))
    assert full_description(definition) == "Push files. Use one commit.\n- files: What to push.\n- files.path: Where."


NAMES = st.sampled_from(["path", "description", "title", "properties", "items", "$schema"])
LIMITS = st.sampled_from([TEXT, {"enum": ["a", "b"]}, {"type": "integer", "minimum": 1, "default": 3}])


def around(pairs):
    """Each pair is a schema with prose, and the same without."""

    def an_object(named):
        return tuple(
            {"properties": {name: pair[side] for name, pair in named.items()}, "required": [*named]} for side in (0, 1)
        )

    return st.one_of(
        st.dictionaries(NAMES, pairs, max_size=3).map(an_object),
        pairs.map(lambda pair: ({"items": pair[0], "title": "List"}, {"items": pair[1]})),
        pairs.map(lambda pair: ({"anyOf": [pair[0], True]}, {"anyOf": [pair[1], True]})),
    )


@settings(max_examples=40)
@given(st.recursive(LIMITS.map(lambda limits: (limits | {"description": "Prose."}, limits)), around, max_leaves=6))
def test_the_slim_form_loses_the_prose_at_every_depth_and_nothing_else(pair):
    with_prose, without = pair
    assert slim(with_prose).parameters == without


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": ["string", "null"]}, "string|null"),
        ({"anyOf": [{"const": "größe"}, {"type": "integer"}]}, '"größe"|integer'),
        ({"items": {"enum": [1, 2]}}, "(1|2)[]"),
        ({"items": {"properties": {"a": {"type": "string"}, "b": {}}, "required": ["a"]}}, "{a: string, b?: any}[]"),
        ({"type": "object", "additionalProperties": {"type": "number"}}, "{[key]: number}"),
        ({"$ref": "#/$defs/page"}, None),
        ({"allOf": [{"type": "string"}]}, None),
        ({"properties": {"a": {}}, "oneOf": [{"required": ["a"]}]}, None),
        ({"properties": {"a": {}}, "required": True}, None),
        ("a string", None),
    ],
)
def test_a_signature_names_every_parameter_or_there_is_none(schema, written):
    definition = Definition("find", "Find it. Be quick.", {"properties": {"what": schema}, "required": ["what"]})
    assert signature_of(definition) == (written and f"find(what: {written}) Find it.")


@pytest.mark.parametrize(
    ("description", "parameter", "values"),
    [
        ("Go.\n- scout: Looks. Fast.\n- **code-review**: Reads.", {}, "[scout: Looks.] [code-review: Reads.]"),
        ("启动。\n- scout\uff1a查找文件。很快。", {}, "[scout: 查找文件。]"),
        ("Load one.\n<skill><name>pdf</name></skill><skill><name>xlsx</name></skill>", {}, "[pdf, xlsx]"),
        ("", {"description": "Die Stufe. Eine von hoch, mittel, tief."}, "[kind: Eine von hoch, mittel, tief.]"),
        ("", {"description": 'The type. Use "fork" to inherit.'}, '[kind: Use "fork" to inherit.]'),
        ("", {"description": 'Use "a".', "enum": ["a"]}, ""),
        ("Go.\n- Use it when you are stuck: it helps.", {"description": "It's the user's, or not."}, ""),
    ],
)
def test_values_that_only_the_prose_names_are_found(description, parameter, values):
    assert values_in(Definition("task", description, with_parameters(kind=TEXT | parameter))) == values
