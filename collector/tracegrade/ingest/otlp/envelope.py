"""Opens an export request without decoding its spans or log records, so that one bad item spoils nothing else."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeVar

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import DecodeError, Message

MessageT = TypeVar("MessageT", bound=Message)
_Field = descriptor_pb2.FieldDescriptorProto


def _envelope_class() -> Any:
    """Trace and log requests nest alike: field 1 describes the origin, and field 2 lists what came from it."""
    file = descriptor_pb2.FileDescriptorProto(name="envelope.proto", syntax="proto3")
    for name, origin, listed, number, inner in (
        ("Scoped", "scope", "items", 2, None),
        ("Resourced", "resource", "scopes", 2, "Scoped"),
        ("Envelope", None, "resources", 1, "Resourced"),
    ):
        message = file.message_type.add(name=name)
        if origin:
            message.field.add(name=origin, number=1, type=_Field.TYPE_BYTES, label=_Field.LABEL_OPTIONAL)
        kind = _Field.TYPE_MESSAGE if inner else _Field.TYPE_BYTES
        message.field.add(name=listed, number=number, type=kind, type_name=inner, label=_Field.LABEL_REPEATED)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Envelope"))


Envelope = _envelope_class()


def repair_text(kind: type[MessageT], encoded: bytes) -> MessageT:
    """Decode a message that holds invalid UTF-8, as left by an SDK that cut a character in two.

    Raises DecodeError if anything else is wrong with it.
    """
    lenient = _with_bytes_for_strings(kind.DESCRIPTOR).FromString(encoded)
    if not _replace_invalid_text(lenient, kind.DESCRIPTOR):
        raise DecodeError("not a valid message")
    return kind.FromString(lenient.SerializeToString())


@cache
def _with_bytes_for_strings(descriptor: Any) -> Any:
    pool = descriptor_pool.DescriptorPool()
    added: set[str] = set()

    def add(source: FileDescriptor) -> None:
        if source.name in added:
            return
        added.add(source.name)
        for dependency in source.dependencies:
            add(dependency)
        file = descriptor_pb2.FileDescriptorProto.FromString(source.serialized_pb)
        messages = list(file.message_type)
        for message in messages:
            messages.extend(message.nested_type)
            for field in message.field:
                if field.type == _Field.TYPE_STRING:
                    field.type = _Field.TYPE_BYTES
        pool.Add(file)

    add(descriptor.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(descriptor.full_name))


def _replace_invalid_text(lenient: Message, descriptor: Any) -> bool:
    replaced = False
    for field, value in lenient.ListFields():
        original = descriptor.fields_by_name[field.name]
        if original.message_type:
            for item in [value] if isinstance(value, Message) else value:
                replaced |= _replace_invalid_text(item, original.message_type)
        elif original.type == original.TYPE_STRING and isinstance(value, bytes):
            valid = value.decode(errors="replace").encode()
            replaced |= valid != value
            setattr(lenient, field.name, valid)
    return replaced
