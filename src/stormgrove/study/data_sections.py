"""The report's account of the data and of how the run was made."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..recipe.recipe import Recipe
from ..report import Section, Table
from ..tables import Finding
from ..version import __version__
from .variants import spelled
from .workspace import Workspace

MOST_NOTES = 200


def audit_section(findings: list[Finding], notes: Mapping[str, Any]) -> Section:
    rows = [(each.message, _action(each)) for each in findings]
    clean = "No copied, constant, index-like or target-revealing column, repeated row or impossible target."
    parts: list[Any] = [Table(("Finding", "What was done"), rows) if rows else clean]
    parts += notes.get("messages", [])
    for name, note in notes.items():
        if name not in ("keys", "messages") and note:
            parts.append(_note(name.replace("_", " ").capitalize(), note))
    return Section("Audit of the data", parts)


def _action(finding: Finding) -> str:
    if finding.leave_out:
        return f"Left out: {', '.join(finding.leave_out)}."
    return "Kept, as confirmed." if finding.blocking else "Kept."


def _note(title: str, note: Any) -> str | Table:
    """Whatever building the samples recorded: losses, rejections and statistics."""
    if not isinstance(note, dict | list):
        return f"{title}: {spelled(note)}."
    entries = list(note.items() if isinstance(note, dict) else enumerate(note, 1))
    rows = [(str(key), each if isinstance(each, int | float) else spelled(each)) for key, each in entries]
    caption = f"{title} ({len(rows):,})" + f", the first {MOST_NOTES}" * (len(rows) > MOST_NOTES)
    return Table(("", ""), rows[:MOST_NOTES], caption, folded=len(rows) > 8)


def provenance(recipe: Recipe, workspace: Workspace) -> dict[str, Any]:
    """What a model records of its making. It has no clock time or folder, so equal runs match."""
    source = Path(recipe.table.path).name if recipe.table else ", ".join(recipe.sources)
    events = {name: list(each) for name, each in recipe.table.events.items()} if recipe.table else {}
    return {
        "recipe": recipe.name,
        "description": recipe.description,
        "method": recipe.method,
        "data": source,
        "rows": len(workspace.samples),
        "seed": recipe.seed,
        "stormgrove": __version__,
    } | ({"events": events} if events else {})


def provenance_section(recipe: Recipe, workspace: Workspace) -> Section:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "pandas"))
    facts = provenance(recipe, workspace) | {
        "digest of the rows": workspace.digest,
        "software": f"Python {platform.python_version()}, {libraries}",
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    }
    rows = [(name.capitalize(), str(fact)) for name, fact in facts.items() if fact != ""]
    return Section("Provenance", [Table(("", ""), rows), "recipe.toml, beside this page, repeats the run."])
