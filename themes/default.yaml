# Follows the terminal: its own text and background, and its own palette.
roles:
  text: {}
  muted: { dim: true }
  strong: { bold: true }
  accent: cyan
  border: { dim: true }
  focus: { fg: cyan, bold: true }
  selection: { reverse: true }
  tab: { fg: cyan, bold: true, reverse: true }
  key: { fg: cyan, bold: true }
  pass: { fg: green, bold: true }
  fail: { fg: red, bold: true }
  inconclusive: { fg: yellow, bold: true }
  warn: { fg: yellow, bold: true }
  gap: magenta
  logged: cyan
  sent: { dim: true }
  mark: { fg: yellow, reverse: true }
  json_key: cyan
  json_text: green
  json_literal: magenta
