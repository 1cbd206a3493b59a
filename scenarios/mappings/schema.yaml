# The rules for every line of the log. They hold even in a run that does not show what was sent.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

# Beacon drops an event whose line would be longer.
- { field: whole-event, limit: 65536 }

# What Beacon requires of an event before it writes it.
- { validates: vendor, is: beacon }
- { validates: product, is: endpoint-agent }
- { validates: [schema_version, event.kind, severity, endpoint.os, harness.name] }
- { validates: origin, one_of: [local, cloud, ci], optional: true }
- { validates: content.retention, one_of: [metadata, redacted, full], optional: true }

# The reports that Beacon's readers count once, as a scenario's expectations then do.
- deduplicates: [command.executed, file.read, file.modified, mcp.tool_invoked, tool.invoked, tool.failed]
  within_seconds: 2
  same: &identity [session.id, message, command.command, tool.name, tool.command, file.path, prompt.text]
- { deduplicates: tool.completed, within_seconds: 10, same: *identity }
