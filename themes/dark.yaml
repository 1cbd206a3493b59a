# Paints its own dark background.
roles:
  text: { fg: "#cdd3de", bg: "#14171f" }                      # body text; its bg is the background of the screen
  muted: "#8590a3"                                            # hints and labels
  strong: { fg: "#f2f5fa", bold: true }                       # names and headings
  accent: "#6cb8f0"                                           # settings, spinners and links
  border: "#4a5368"                                           # panes
  focus: { fg: "#6cb8f0", bold: true }                        # the focused pane
  selection: { fg: "#6cb8f0", bg: "#14171f", reverse: true }  # the selected row
  tab: { fg: "#6cb8f0", bold: true, reverse: true }           # the current screen
  key: { fg: "#6cb8f0", bold: true }                          # key names
  pass: { fg: "#7fd68a", bold: true }                         # PASS and improvements
  fail: { fg: "#ff7a85", bold: true }                         # FAIL and regressions
  inconclusive: { fg: "#f0c55f", bold: true }                 # INCONCLUSIVE
  warn: { fg: "#f0c55f", bold: true }                         # warnings
  gap: "#d29bf0"                                              # known gaps
  logged: "#6cb8f0"                                           # bars of logged events
  sent: "#66728a"                                             # bars of events that were only sent
  mark: { fg: "#f0c55f", reverse: true }                      # the marked field and search matches
  json_key: "#6cb8f0"                                         # an event's keys
  json_text: "#7fd68a"                                        # its strings
  json_literal: "#d29bf0"                                     # its numbers, booleans and nulls
