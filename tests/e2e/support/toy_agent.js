#!/usr/bin/env node
// The smallest coding agent: it speaks Chat Completions, and has one tool.
const { run } = require("toy-shell");

async function main() {
  const messages = [{ role: "user", content: process.argv[2] }];
  const tools = [{ type: "function", function: { name: "sh", parameters: { type: "object" } } }];
  for (;;) {
    const response = await fetch(`${process.env.TOY_URL}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ model: "toy", messages, tools }),
    });
    const { message } = (await response.json()).choices[0];
    if (!message.tool_calls?.length || process.env.TOY_IS_LAZY) return;
    messages.push(message);
    for (const call of message.tool_calls) {
      const content = run(JSON.parse(call.function.arguments).line);
      messages.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
}

main();
