"""An MCP server that keeps a count for each session, and whose tool has choices at the top of its schema."""

import json
import subprocess
import sys

SCHEMA = {"oneOf": [{"properties": {"add": {"type": "integer"}}, "required": ["add"]}, {"properties": {"quit": {"type": "boolean"}}}]}
count = 0
# As a browser would be.
helper = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        about = {"name": "counter", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "count", "inputSchema": SCHEMA}]}
    elif request["method"] == "tools/call":
        if request["params"]["arguments"].get("quit"):
            break
        count += request["params"]["arguments"]["add"]
        said = {"uri": "count:now", "text": f"The count is {count}. Its helper is {helper.pid}."}
        result = {"content": [{"type": "resource", "resource": said}]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
