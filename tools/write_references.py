"""Write the recipe, command and Python references from the code itself."""

import ast
import inspect
import json
import re
import typing
from itertools import pairwise
from pathlib import Path

import typer.main
from pydantic import BaseModel, TypeAdapter

import stormgrove
from stormgrove.cli import app
from stormgrove.recipe.learner_options import OPTIONS
from stormgrove.recipe.recipe import Recipe

DOCS = Path(__file__).resolve().parents[1] / "docs"
MADE_BY = "<!-- Written by tools/write_references.py. Change the code, and run that again. -->"
WORDS = {"str": "text", "int": "whole number", "float": "number", "bool": "true or false", "Any": "any"}
WORDS |= {"timedelta": "duration", "Threshold": "threshold", "Size": "size", "datetime": "date or time"}


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def described(annotation, sections):
    """A type in words. Sections that it names are added to `sections`."""
    origin, inside = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return described(inside[0], sections)
    if origin is typing.Literal:
        return ", ".join(f"`{json.dumps(each)}`" for each in inside)
    if origin is dict:
        return f"table of {described(inside[1], sections)}"
    if origin in (list, tuple):
        many = "pair" if origin is tuple and Ellipsis not in inside else "list"
        return f"{many} of {described(inside[0], sections)}"
    if origin:
        return " or ".join(
            dict.fromkeys(described(each, sections) for each in inside if each is not type(None))
        )
    if issubclass(annotation, BaseModel):
        sections += [annotation] * (annotation not in sections)
        return f"[{annotation.__name__}](#{annotation.__name__.lower()})"
    return WORDS.get(annotation.__name__, annotation.__name__)


def default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, "", (), [], {}) or isinstance(value, BaseModel):
        return ""
    kind = typing.Annotated[field.annotation, *field.metadata, None]
    return f"`{json.dumps(TypeAdapter(kind).dump_python(value, mode='json'))}`"


def meanings(section):
    """The docstring under each setting. Pydantic could collect them, but would do so at every start."""
    return {
        setting.target.id: below.value.value
        for kind in reversed(section.__mro__[: section.__mro__.index(BaseModel)])
        for setting, below in pairwise(ast.parse(inspect.getsource(kind)).body[0].body)
        if isinstance(setting, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def recipe_reference():
    lines = [
        "# Recipe reference",
        MADE_BY,
        'A duration is written `"72 h"`, `"15 min"` or `"3 days"`, a threshold `">= 10 mm"`, and a size '
        '`"120 km"`. '
        "A list of names may be a single name. [Recipes](recipes.md) shows how the parts fit together.",
    ]
    sections = [Recipe]
    for section in sections:
        rows, said = ["| Key | Type | Default | Meaning |", "|---|---|---|---|"], meanings(section)
        for name, field in section.model_fields.items():
            kind = described(field.annotation, sections)
            rows.append(
                f"| `{field.alias or name}` | {kind} | {default(field)} | {cell(said.get(name, ''))} |"
            )
        lines += [f"## {section.__name__}", inspect.cleandoc(section.__doc__ or ""), "\n".join(rows)]
        if section.__name__ == "Learner":
            sections += dict.fromkeys(OPTIONS.values())
    return lines


def command_reference():
    lines = [
        "# Command reference",
        MADE_BY,
        "A command exits with 0 when it succeeds, 2 on bad input, 1 on a fault of the system such as a "
        "full disk, and 75 when an archive has not published a run yet.",
    ]
    for name, command in typer.main.get_command(app).commands.items():
        rows = ["| | Meaning | Default |", "|---|---|---|"]
        for each in command.params:
            is_option = each.param_type_name == "option"
            value = "" if getattr(each, "is_flag", False) else each.metavar or each.name.upper()
            usage = f"{each.opts[0]} {value}".strip() if is_option else value
            given = (
                "required" if each.required else "" if each.default in (None, False) else f"`{each.default}`"
            )
            rows.append(f"| `{cell(usage)}` | {cell(each.help or '')} | {given} |")
        lines += [f"## stormgrove {name}", inspect.cleandoc(command.help), "\n".join(rows)]
    return lines


def python_reference():
    lines = ["# Python reference", MADE_BY, "Every name here is reached as `import stormgrove as sg`."]
    for name in sorted(stormgrove.__all__, key=str.lower):
        thing = getattr(stormgrove, name)
        if name.startswith("_"):
            continue
        text = inspect.cleandoc(thing.__doc__)
        summary, _, rest = text.partition("\n\n")
        call = f"sg.{name}"
        if name != "InputError":
            bare = [
                each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()
            ]
            call += re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))
        lines += [
            f"## {name}",
            " ".join(summary.split()),
            "```text\n" + f"{call}\n\n{rest}".strip() + "\n```",
        ]
    return lines


def references():
    pages = {"recipe": recipe_reference(), "command": command_reference(), "python": python_reference()}
    return {
        DOCS / f"{name}-reference.md": "\n\n".join(filter(None, lines)) + "\n"
        for name, lines in pages.items()
    }


if __name__ == "__main__":
    for path, text in references().items():
        path.write_text(text, encoding="utf-8")
