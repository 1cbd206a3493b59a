// The reference collector's plugin. It hands each event to a command that does nothing, for the sake of the hook
// recorder, and waits for that, so that no event is left when OpenCode ends.
import { existsSync } from "node:fs"
import { resolve } from "node:path"

const command = "true opencode-event"

export const Reference = async ({ directory }) => {
  const hand = (type: string, session_id: string, rest: object) => {
    const stdin = Buffer.from(JSON.stringify({ type, session_id, directory, ...rest }))
    Bun.spawnSync(["/bin/sh", "-lc", command], { stdin })
  }
  const seen = new Set<string>()
  const isNew = (id: string) => !seen.has(id) && Boolean(seen.add(id))
  const ofCall = (call, args) => ({ tool_name: call.tool, call_id: call.callID, tool_input: args })
  // The file that each plain `rm` was about to remove, by the id of its call.
  const doomed = new Map<string, string>()

  return {
    "chat.message": async ({ sessionID }, output) => hand("chat.message", sessionID, { output }),
    "tool.execute.before": async (call, { args }) => {
      const name = /^ *rm (?:-f )?([\w./]+)$/.exec(args.command ?? "")?.[1]
      if (name && existsSync(resolve(directory, name))) doomed.set(call.callID, resolve(directory, name))
      hand("tool.execute.before", call.sessionID, ofCall(call, args))
    },
    "tool.execute.after": async (call, tool_response) => {
      const path = doomed.get(call.callID)
      const file_mutations = path && !existsSync(path) ? [{ path, operation: "delete" }] : []
      hand("tool.execute.after", call.sessionID, { ...ofCall(call, call.args), tool_response, file_mutations })
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties
      const isWhole = part ? part.state?.status === "error" : info?.time?.completed
      const isNews = type === "session.status" && isNew(sessionID)
      if (["session.created", "session.error"].includes(type) || isNews || (isWhole && isNew((part ?? info).id))) {
        hand(type, sessionID, { properties, part })
      }
    },
  }
}
