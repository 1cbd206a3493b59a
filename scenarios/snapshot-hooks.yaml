id: snapshot-hooks
description: Installing each platform's hooks, and what each hook logs and returns
snapshot:
  hooks: {}
never_logged: [Zq7vKd2xPw9mHt4b, Jf5nRc8yLs3gVu6e, Xb3tNw8cQk5rYd2h]
paths: [cli/beacon-hooks/**, cli/beacon/internal/endpoint/hooks/**, pkg/**]
