# Paints its own light background.
roles:
  text: { fg: "#262b35", bg: "#fcfcfa" }
  muted: "#626b7a"
  strong: { fg: "#0b0e14", bold: true }
  accent: "#0a62b8"
  border: "#aab1bd"
  focus: { fg: "#0a62b8", bold: true }
  selection: { fg: "#0a62b8", bg: "#fcfcfa", reverse: true }
  tab: { fg: "#0a62b8", bold: true, reverse: true }
  key: { fg: "#0a62b8", bold: true }
  pass: { fg: "#17752f", bold: true }
  fail: { fg: "#c81e30", bold: true }
  inconclusive: { fg: "#8f6400", bold: true }
  warn: { fg: "#8f6400", bold: true }
  gap: "#8a3bb0"
  logged: "#0a62b8"
  sent: "#9aa3b2"
  mark: { fg: "#8f6400", reverse: true }
  json_key: "#0a62b8"
  json_text: "#17752f"
  json_literal: "#8a3bb0"
