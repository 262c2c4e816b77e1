"""A scripted model on loopback, for the APIs of Anthropic, OpenAI (two of them) and Google.

The script is a generator. It yields `(tool, arguments)`, and is sent the text that a real model
would receive as the result. A tool is ToolHub's, unless it is a `BuiltIn`.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "All done."
JAVASCRIPT = "functions.exec"


class BuiltIn(str):
    """The name of one of the agent's own tools."""


class Model(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.calls, self.failure, self.requests = script, 0, None, []
        self.offered = set()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.failure:
            raise self.failure

    def next_call(self, offered, results):
        """The script's next call as `(id, name, arguments)`, or None when it has ended."""
        # A request with no tools is the client's own housekeeping, such as naming the session.
        if not offered:
            return None
        self.offered |= set(offered)
        try:
            tool, arguments = self.script.send(results[-1] if self.calls else None)
            if not isinstance(tool, BuiltIn):
                (tool,) = (name for name in offered if "toolhub" in name and name.endswith(tool))
        except StopIteration:
            return None
        except Exception as failure:  # noqa: BLE001 - raised again on the test's own thread
            self.failure = failure
            return None
        self.calls += 1
        return f"call_{self.calls}", tool, arguments


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        api = next(api for part, api in APIS.items() if part in self.path)
        events = api(self.server, body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is chat_completions:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def text_of(content):
    return (
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    )


def messages(model, body):
    blocks = [
        block
        for message in body["messages"]
        if isinstance(message["content"], list)
        for block in message["content"]
    ]
    results = [text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]
    call = model.next_call([tool["name"] for tool in body.get("tools", [])], results)
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{len(model.requests)}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(model, body):
    outputs = [item for item in body["input"] if item.get("type", "").endswith("call_output")]
    groups = [body, *(item for item in body["input"] if item.get("type") == "additional_tools")]
    tools = {
        f"{tool['name']}.{inner['name']}" if inner else tool.get("name", tool["type"]): inner
        for group in groups
        for tool in group.get("tools", [])
        for inner in tool.get("tools", [None])
    }
    # Codex's own models call every tool from JavaScript, and read of them in one description.
    nested = re.findall(r"### `(\w+)`", tools.get(JAVASCRIPT, {}).get("description", ""))
    call = model.next_call([*tools, *nested], [text_of(item["output"]) for item in outputs])
    if call and nested:
        source = f"const result = await tools.{call[1]}({json.dumps(call[2])});"
        call = call[0], JAVASCRIPT, source + "for (const part of result.content) text(part.text);"
    if not call:
        content = [{"type": "output_text", "text": DONE}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        namespace, _, name = call[1].rpartition(".")
        item = {"call_id": call[0], "name": name, "namespace": namespace or None}
        if isinstance(call[2], str):
            item |= {"type": "custom_tool_call", "input": call[2]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call[2])}
    response = {"id": f"resp_{len(model.requests)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def chat_completions(model, body):
    results = [text_of(turn["content"]) for turn in body["messages"] if turn["role"] == "tool"]
    call = model.next_call([tool[tool["type"]]["name"] for tool in body.get("tools", [])], results)
    delta = {"role": "assistant", "content": None if call else DONE}
    if call:
        function = {"name": call[1], "arguments": json.dumps(call[2])}
        delta["tool_calls"] = [
            {"index": 0, "id": call[0], "type": "function", "function": function}
        ]
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
    ending = "tool_calls" if call else "stop"
    return [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]},
    ]


def generate_content(model, body):
    parts = [part for turn in body["contents"] for part in turn["parts"]]
    answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    declared = {
        function["name"]: function
        for tool in body.get("tools", [])
        for function in tool.get("functionDeclarations", [])
    }
    call = model.next_call(declared, [str(one.get("output", one)) for one in answers])
    part = {"text": DONE}
    if call:
        # Gemini CLI adds this argument to every tool, and tells the model to set it.
        extra = "wait_for_previous"
        assert call[1] not in declared or extra in json.dumps(declared[call[1]])
        part = {"functionCall": {"id": call[0], "name": call[1], "args": call[2] | {extra: True}}}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


APIS = {
    "/messages": messages,
    "/responses": responses,
    "/chat/completions": chat_completions,
    ":streamGenerateContent": generate_content,
}
