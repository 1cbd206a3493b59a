# With --modal-secret the guest calls the API itself, so here the API is a server in the guest.
id: direct
prompt: Hello {{canary}}
env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:8099" }
setup: |
  python3 - > /dev/null 2>&1 <<'END'
  import http.server, json, os

  MESSAGE = {"id": "msg_1", "role": "assistant", "model": "claude-opus-5", "content": [], "usage": {"input_tokens": 900}}
  EVENTS = {
      "message_start": {"message": MESSAGE},
      "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
      "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": "Hello."}},
      "content_block_stop": {"index": 0},
      "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
      "message_stop": {},
  }

  class Api(http.server.BaseHTTPRequestHandler):
      def do_POST(self):
          self.rfile.read(int(self.headers["content-length"]))
          self.send_response(200 if self.headers["x-api-key"] == "$ACCEPTED" else 401)
          self.send_header("content-type", "text/event-stream")
          self.end_headers()
          for kind, event in EVENTS.items():
              self.wfile.write(f"event: {kind}\ndata: {json.dumps(event | dict(type=kind))}\n\n".encode())

  server = http.server.ThreadingHTTPServer(("127.0.0.1", 8099), Api)
  if not os.fork():
      server.serve_forever()
  END
expect:
  - action: prompt.submitted
    why: It was asked.
