id: snapshot-commands
description: What each command outside `endpoint` prints and writes
snapshot:
  commands: { except: [endpoint] }
never_logged: [Zq7vKd2xPw9mHt4b, Jf5nRc8yLs3gVu6e]
paths: [cli/beacon/**, pkg/**]
