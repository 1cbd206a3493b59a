id: snapshot-rules
description: What each threat rule finds in each of its fixtures
snapshot:
  rules: true
paths: [rules/**, pkg/asymptoteobserve/**]
