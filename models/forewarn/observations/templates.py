"""Templates such as `{site}/{unit}`, in which a doubled brace is a brace."""

import re

from forewarn.errors import InputError, quoted

_PIECE = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]")


def split_template(template: str, strict: bool = False) -> tuple[list[str], list[str]]:
    """The texts, and the names that stand between them. A lone brace is text, unless `strict`.

    >>> split_template("{{{site}}}/{asset.id}")
    (['{', '}/', ''], ['site', 'asset.id'])
    """
    texts, names, start = [""], [], 0
    for found in _PIECE.finditer(template):
        if strict and len(found[0]) == 1:
            raise InputError(f"{quoted(template)} has a lone brace. Write {found[0] * 2} for a brace itself.")
        texts[-1] += template[start : found.start()] + ("" if found[1] else found[0][0])
        if found[1]:
            texts.append("")
            names.append(found[1])
        start = found.end()
    texts[-1] += template[start:]
    return texts, names
