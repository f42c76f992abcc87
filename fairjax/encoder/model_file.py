"""The model file's container, and how an older file's content is brought up to date.

The file is MAGIC, the format's version (4 bytes), the payload's length (8 bytes), its SHA-256, and the payload: a
msgpack map of plain values and arrays. Reading it runs no code from the file.
"""

import hashlib
import json
import math
import os
import struct
from pathlib import Path
from typing import Any

from flax import serialization

from fairjax.errors import InputError

MAGIC = b"\x89fairjax model\r\n"
VERSION = 3
HEADER = struct.Struct(">IQ32s")


def pack(encoder: dict[str, Any], facts: dict[str, Any], secret: bytes) -> bytes:
    # JSON keeps the order of columns and groups, which msgpack_serialize would sort.
    payload = serialization.msgpack_serialize({"encoder": encoder, "facts": json.dumps(facts), "secret": secret})
    return MAGIC + HEADER.pack(VERSION, len(payload), hashlib.sha256(payload).digest()) + payload


def unpack(raw: bytes, source: str) -> tuple[dict[str, Any], dict[str, Any], bytes]:
    """The arguments of `pack`, in the form of this version."""
    start, again = len(MAGIC) + HEADER.size, "Copy it again, or run the sweep again."
    if not MAGIC.startswith(raw[: len(MAGIC)]):
        raise InputError(f"{source} is not a fairjax model file. Give the model.fairjax that a sweep wrote.")
    if len(raw) < start:
        raise InputError(f"{source} is truncated: it has only {len(raw)} bytes. {again}")
    version, length, digest = HEADER.unpack_from(raw, len(MAGIC))
    if version > VERSION:
        raise InputError(
            f"{source} was written by a newer fairjax (format {version}; this one reads up to {VERSION}). "
            "Upgrade fairjax."
        )
    if len(raw) < start + length:
        raise InputError(f"{source} is truncated: it has {len(raw):,} of its {start + length:,} bytes. {again}")
    if version < 1 or hashlib.sha256(raw[start:]).digest() != digest:
        raise InputError(f"{source} is corrupt: its checksum does not match. {again}")
    content = serialization.msgpack_restore(raw[start:])
    encoder, facts = content["encoder"], json.loads(content["facts"])
    if version == 1:
        facts = _from_first_format(facts)
    if version <= 2:
        encoder, facts = _in_stages(encoder), _from_second_format(facts)
    return encoder, facts, content["secret"]


def _from_first_format(facts: dict[str, Any]) -> dict[str, Any]:
    """It had one target, no other roles, no levels and no notes, and it keyed noise on ids as they were written."""
    coding, points = facts["coding"], len(facts["table"]["point"][1])
    if coding:
        coding |= {
            "targets": [coding["target"]] if coding["target"] else [],
            "given": None,
            "person": None,
            "weight": None,
        }
    unknown = {name: ["float64", [math.nan] * points] for name in ("levels", "certified_ratio", "ratio", "flip_rate")}
    return facts | {
        "table": facts["table"] | {"basis": ["str", ["new people"] * points]} | unknown,
        "plan": facts["plan"] | {"levels": None, "min_ratio": None, "read_group": False, "options": {}},
        "notes": [],
        "settings": {},
        "exact_keys": True,
    }


def _from_second_format(facts: dict[str, Any]) -> dict[str, Any]:
    """Of a released table it kept a checksum alone."""
    checksum = facts.get("digest")
    return facts | {
        "keeps_names": False,
        "faults": {},
        "by_level": {},
        "fingerprint": checksum and {"checksum": checksum, "bloom": "", "coincidence": 0.0},
    }


def _in_stages(encoder: dict[str, Any]) -> dict[str, Any]:
    """Up to the second format an encoder was one map, with an optional scorer and view."""
    layout, trees, view, stages = encoder["layout"], encoder["scorer"], encoder.get("view"), {}
    if trees:
        # The first format read its scores as a view of one real target does.
        plain = {"targets": [0], "criterion": "parity", "groups": [], "given": [], "read_group": False, "linear": False}
        stages, layout = {"trees": {"layout": layout, "rivals": []} | trees, "view": view or plain}, None
    elif view:
        stages = {"view": view}
        layout = {"levels": [*layout["levels"], *[0] * len(view["groups"])]} if view["read_group"] else layout
    rule = {"probe": None, "numbering": None} | encoder | {"layout": layout}
    return {"stages": [{"kind": kind, "stage": stage} for kind, stage in stages.items()], "rule": rule}


def model_path(path: str | os.PathLike[str]) -> Path:
    """The path itself, or the model file in it if it is a sweep's folder."""
    return Path(path, "model.fairjax") if Path(path).is_dir() else Path(path)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(len(MAGIC))
            return raw + file.read() if raw == MAGIC else raw  # a table given by mistake may be huge
    except OSError as error:
        raise InputError(f"cannot read the model file {path}: {error.strerror}.") from error
