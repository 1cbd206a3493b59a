# No colour at all. NO_COLOR chooses it.
roles:
  text: {}
  muted: { dim: true }
  strong: { bold: true }
  accent: {}
  border: { dim: true }
  focus: { bold: true }
  selection: { reverse: true }
  tab: { bold: true, reverse: true }
  key: { bold: true }
  pass: {}
  fail: { bold: true }
  inconclusive: { bold: true }
  warn: { bold: true }
  gap: {}
  logged: {}
  sent: { dim: true }
  mark: { bold: true, underline: true }
  json_key: { bold: true }
  json_text: {}
  json_literal: {}
