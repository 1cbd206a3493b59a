"""Compares the calls, fields and values in our proto.rs with the descriptors in Modal's package."""
import re
import sys

from google.protobuf import any_pb2, empty_pb2
from google.protobuf.descriptor import FieldDescriptor
from modal_proto import api_pb2, task_command_router_pb2

FILES = [module.DESCRIPTOR for module in (api_pb2, task_command_router_pb2, any_pb2, empty_pb2)]
MESSAGES = {name: message for file in FILES for name, message in file.message_types_by_name.items()}
MESSAGES.update(MESSAGES["OutboundPolicy"].nested_types_by_name)
MESSAGES.update(MESSAGES["Redirect"].nested_types_by_name)
SERVICES = {service.full_name: service for file in FILES for service in file.services_by_name.values()}
ENUMS = {name: enum for holder in [*MESSAGES.values(), *FILES] for name, enum in holder.enum_types_by_name.items()}
SCALARS = {number: name[5:].lower() for name, number in vars(FieldDescriptor).items() if name.startswith("TYPE_")}

source = re.sub(r"//.*", "", sys.stdin.read())
mismatches, compared = [], 0


def compare(what, ours, theirs):
    global compared
    compared += 1
    if ours != theirs:
        mismatches.append(f"{what}: we say {ours}, Modal says {theirs}")


def blocks(macro):
    return re.findall(rf"^{macro}! \{{(.*?)^\}}", source, re.S | re.M) or sys.exit(f"no {macro}! block")


def items(pattern, text):
    """Every match. Nothing may be left over, or it would go unchecked."""
    if rest := re.sub(pattern, "", text).strip():
        sys.exit(f"cannot read: {rest}")
    return re.findall(pattern, text)


def declaration(field):
    kind = f'enumeration = "{field.enum_type.name}"' if field.enum_type else SCALARS[field.type]
    return field.name, kind + (", repeated" if field.is_repeated else ", optional" if field.has_presence else "")


for block in blocks("service"):
    _, service, calls = block.split('"')
    for name, request, stream, reply in items(r"(\w+)\((\w+)\) -> (\[stream\] )?(\w+);", calls):
        call = SERVICES[service].methods_by_name.get(name)
        theirs = call and (call.input_type.name, call.client_streaming, call.output_type.name, call.server_streaming)
        compare(name, (request, False, reply, bool(stream)), theirs)

for block in blocks("messages"):
    for message, fields in items(r"(\w+) \{([^}]*)\}", block):
        for number, name, rust, kind in items(r"(\d+) (\w+): (\S+) = \[([^\]]*)\];", fields):
            field = MESSAGES[message].fields_by_number.get(int(number))
            compare(f"{message} field {number}", (name, kind), field and declaration(field))
            if field and field.message_type:
                compare(f"{message}.{name}", re.search(r"<(\w+)>", rust)[1], field.message_type.name)

for block in blocks("enumerations"):
    for enum, values in items(r"(\w+) \{([^}]*)\}", block):
        for name, number in items(r"(\w+) = (\d+),", values):
            value = ENUMS[enum].values_by_number.get(int(number))
            theirs = value and value.name.title().replace("_", "").removeprefix(enum)
            compare(f"{enum} value {number}", name, theirs)

print(f"{compared} declarations compared")
sys.exit("\n".join(mismatches) or 0)
