id: snapshot-servers
description: What the web dashboard and the MCP server return for a fixed sample log
snapshot:
  servers: true
never_logged: [Zq7vKd2xPw9mHt4b, Jf5nRc8yLs3gVu6e]
paths: [cli/beacon/**, pkg/**]
