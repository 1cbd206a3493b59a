# Paints its own dark background.
roles:
  text: { fg: "#cdd3de", bg: "#14171f" }
  muted: "#8590a3"
  strong: { fg: "#f2f5fa", bold: true }
  accent: "#6cb8f0"
  border: "#4a5368"
  focus: { fg: "#6cb8f0", bold: true }
  selection: { fg: "#6cb8f0", bg: "#14171f", reverse: true }
  tab: { fg: "#6cb8f0", bold: true, reverse: true }
  key: { fg: "#6cb8f0", bold: true }
  pass: { fg: "#7fd68a", bold: true }
  fail: { fg: "#ff7a85", bold: true }
  inconclusive: { fg: "#f0c55f", bold: true }
  warn: { fg: "#f0c55f", bold: true }
  gap: "#d29bf0"
  logged: "#6cb8f0"
  sent: "#66728a"
  mark: { fg: "#f0c55f", reverse: true }
  json_key: "#6cb8f0"
  json_text: "#7fd68a"
  json_literal: "#d29bf0"
