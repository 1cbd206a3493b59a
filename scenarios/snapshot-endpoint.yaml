id: snapshot-endpoint
description: What each `endpoint` command prints and writes
snapshot:
  commands: { only: [endpoint] }
never_logged: [Zq7vKd2xPw9mHt4b, Jf5nRc8yLs3gVu6e]
paths: [cli/beacon/**, pkg/**]
