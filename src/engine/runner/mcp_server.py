"""An MCP server on stdin and stdout. It has the tools that its arguments name, and each repeats its input."""

import json
import sys
from pathlib import Path
from typing import Any

DESCRIPTION = Path(__file__).with_name("mcp-description")


def result_of(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "beacon-sandbox", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        schema = {"type": "object", "properties": {}, "additionalProperties": True}
        description = DESCRIPTION.read_text() if DESCRIPTION.exists() else "Takes any input."
        tools = [{"name": name, "description": description, "inputSchema": schema} for name in sys.argv[1:]]
        return {"tools": tools}
    if method == "tools/call":
        received = json.dumps(params.get("arguments", {}), ensure_ascii=False)
        return {"content": [{"type": "text", "text": f"Received {received}"}]}
    return {}


for request in map(json.loads, sys.stdin):
    if "id" in request and "method" in request:
        result = result_of(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
