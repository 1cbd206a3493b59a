# The events that a sync reads from an agent's session files. This build has no such command, so
# these say only which fields an event of a later build may lack and still say what happened.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

# The end of a call has its command or path, so its start need not.
- { field: command.command, from: call.command, optional_kinds: hook-before, when: &sync { route: ^sync$ } }
- { field: file.path, from: call.path, optional_kinds: hook-before, when: *sync }

# Of the two ends of an MCP call, only the one that says it is an MCP call must name the tool.
- { field: mcp.server, from: call.mcp_server, optional_kinds: [hook-before, hook-after], when: &vague { route: ^sync$, action: '^tool\.' } }
- { field: mcp.tool, from: call.mcp_tool, optional_kinds: [hook-before, hook-after], when: *vague }
