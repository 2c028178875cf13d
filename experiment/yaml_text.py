"""YAML as people write it, to and from plain Python data."""

import ast
import re
from contextlib import suppress
from functools import cache
from typing import Any

import yaml

from .errors import InputError

# YAML 1.1 reads 010 as eight and 1:30 as ninety. Here both stay text.
SURPRISING_NUMBER = re.compile(r"[-+]?0[0-9_]+|.*:.*")

HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here; retype it as a plain space.",
    "```": "Remove the ``` lines.",
}


@cache
def _loader() -> Any:
    # OmegaConf's loader reads 1e-3 as a number and refuses repeated keys and alias bombs. Its config
    # objects are not used, since they would treat `${...}` in the user's text as an expression.
    from omegaconf._yaml import get_yaml_loader

    class Loader(get_yaml_loader()):
        def resolve(self, kind: type, value: str, implicit: tuple[bool, bool]) -> str:
            tag = super().resolve(kind, value, implicit)
            if tag.endswith((":int", ":float")) and SURPRISING_NUMBER.fullmatch(value):
                return self.DEFAULT_SCALAR_TAG
            return tag

    return Loader


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Parse one document. Bytes may be UTF-8 or, with a byte-order mark, UTF-16."""
    try:
        return yaml.load(text, _loader())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        context = f" ({error.context})" if error.context else ""
        hint = _hint(text, mark.line) if mark else ""
        raise InputError(f"Broken YAML in {origin}{place}: {error.problem}{context}.{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not readable as text. Save it as UTF-8.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Broken YAML in {origin}: {error}.") from None


def _hint(text: str | bytes, line: int) -> str:
    """Name a cause that is hard to see, on the faulty line or the one before."""
    lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
    nearby = "".join(lines[max(line - 1, 0) : line + 1])
    hints = [hint for mark, hint in HINTS.items() if mark in nearby]
    if re.search(r"[{,]\s*[\w.]+:[\[{]", nearby):
        hints.append("Put a space after each colon, as in {0: [12, 7]}, and quote the whole argument.")
    return f" {hints[0]}" if hints else ""


def parse_value(text: str, origin: str) -> Any:
    """The value in `key=value`: a number, truth value, null, list, mapping or quoted text, else the text."""
    text = text.strip()
    if text == "None" or ("None" in text and text.startswith(("[", "{"))):  # `wandb agent` writes Python
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(text)
    if text.startswith(("[", "{", "'", '"')) or re.fullmatch(r"[-+]?[\w.~][\w.+-]*|", text):
        return parse_yaml(text, origin)
    return text


def dump_yaml(data: Any) -> str:
    """The text that `parse_yaml` turns back into `data`."""

    class Dumper(yaml.SafeDumper):
        yaml_implicit_resolvers = _loader().yaml_implicit_resolvers  # so that the text "1e3" gets quotes

    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True)
