# White on black, with nothing dimmed.
roles:
  text: { fg: "#ffffff", bg: "#000000" }
  muted: "#ffffff"
  strong: { fg: "#ffffff", bold: true }
  accent: "#00ffff"
  border: "#ffffff"
  focus: { fg: "#00ffff", bold: true }
  selection: { fg: "#00ffff", bg: "#000000", reverse: true }
  tab: { fg: "#00ffff", bold: true, reverse: true }
  key: { fg: "#ffff00", bold: true }
  pass: { fg: "#00ff00", bold: true }
  fail: { fg: "#ff7070", bold: true }
  inconclusive: { fg: "#ffff00", bold: true }
  warn: { fg: "#ffff00", bold: true }
  gap: "#ff80ff"
  logged: "#00ffff"
  sent: "#ffffff"
  mark: { fg: "#ffff00", reverse: true }
  json_key: "#00ffff"
  json_text: "#00ff00"
  json_literal: "#ff80ff"
