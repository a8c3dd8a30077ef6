"""Finding things on a report's page."""

from stormgrove.report import Section


def parts_of(section, kind):
    """Every part of a kind, however deep, in a page or a section."""
    found = []
    for part in section.parts if isinstance(section, Section) else section.sections:
        found += [part] * isinstance(part, kind)
        found += parts_of(part, kind) if isinstance(part, Section) else []
    return found


def section_of(page, title):
    return next(each for each in parts_of(page, Section) if each.title == title)
