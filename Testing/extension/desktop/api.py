"""What both supported Slicer versions offer to Python, from api.json."""

import functools
import json
import os
from pathlib import Path

PATH = Path(os.environ.get("LUNGSTRATA_SLICER_API") or Path(__file__).parents[4] / "shared/slicer/api.json")


@functools.cache
def api():
    return json.loads(PATH.read_bytes())


def versions():
    return api()["versions"].values()


@functools.cache
def members(class_name, kind):
    """Of a Qt, CTK or Slicer class and its bases: its properties, writable ones, calls, signals or enum values."""
    return set.intersection(
        *(_members(version["qt_classes"] | api()["qt"], class_name, kind) for version in versions())
    )


def _members(classes, name, kind):
    entry = classes.get(name, {})
    if name == "QTimer":  # PythonQt hides this property behind the static function of the same name
        entry = entry | {
            "properties": {key: value for key, value in entry["properties"].items() if key != "singleShot"}
        }
    if kind == "writable":
        own = [key for key, value in entry.get("properties", {}).items() if value["writable"]]
    elif kind == "calls":
        own = [call.split("(")[0] for key in ("methods", "slots", "invokables") for call in entry.get(key, ())]
        own += api()["extras"].get(name, ())
    elif kind == "enums":
        own = [
            *entry.get("enum_values", ()),
            *(value for values in entry.get("enums", {}).values() for value in values),
        ]
    else:
        own = entry.get(kind, ())
    return set(own).union(*(_members(classes, base, kind) for base in entry.get("bases", ())))


def has_class(name):
    return all(name in version["qt_classes"] or name in api()["qt"] for version in versions())
