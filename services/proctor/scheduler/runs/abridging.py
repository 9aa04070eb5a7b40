"""Shortens a run that is too large to send. What is stored stays whole."""

from google.protobuf.message import Message

from proctor.rpc.limits import map_entry
from proctor.v1.run_pb2 import Run


def abridged(run: Run, max_bytes: int) -> Run:
    for most in (10_000, 1000, 100):  # 100 still keeps every digest and agent
        if run.ByteSize() <= max_bytes:
            break
        run.DiscardUnknownFields()
        _cut(run, most)
        run.abridged = True
    # A message keeps the memory of what was cut from it, and a copy does not.
    return Run.FromString(run.SerializeToString()) if run.abridged else run


def _cut(message: Message, most: int) -> None:
    """Keeps the first `most` characters of each text, and that many items of each list."""
    for field, value in message.ListFields():
        if isinstance(value, str) and len(value) > most:
            setattr(message, field.name, "" if field.name.endswith("_json") else value[:most])
        elif isinstance(value, Message):
            _cut(value, most)
        elif map_entry(field):
            for position, key in enumerate(sorted(value)):
                if position >= most or len(key) > most:
                    del value[key]
        elif field.is_repeated:
            del value[most:]
            for position, item in enumerate(value):
                if isinstance(item, Message):
                    _cut(item, most)
                elif isinstance(item, str):
                    value[position] = item[:most]
