"""How each vendor's API words a request and streams an answer, and what its CLI calls the tools."""

import itertools
import json
import re

SERVER = "beespace"
_numbers = itertools.count(1)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


class Anthropic:
    routes, history = ("/v1/messages",), "messages"

    def caller(self, headers, body):
        return headers["x-api-key"]

    def is_aside(self, body):
        """Whether the CLI asks for its own ends, such as a title, and not for the agent's next move."""
        return not body.get("tools")

    def is_answer(self, item):
        return item["role"] == "assistant"

    def call(self, step):
        match step.kind, *step.details:
            case "write", path, content:
                return "Write", {"file_path": path, "content": content}
            case "shell", command:
                return "Bash", {"command": command}
            case "delegate", task, _:
                return "Agent", {"description": "Help", "prompt": task, "run_in_background": False}
            case "mcp", tool, arguments:
                return f"mcp__{SERVER}__{tool}", arguments
        return step.details

    def events(self, step, body):
        number = next(_numbers)
        if step.kind == "say":
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.details[0]}
        else:
            name, arguments = self.call(step)
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
        reason = "end_turn" if step.kind == "say" else "tool_use"
        return [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage, "delta": {"stop_reason": reason}},
            {"type": "message_stop"},
        ]


class OpenAI:
    routes, history = ("/v1/responses",), "input"

    def caller(self, headers, body):
        # Interactive Codexes share a daemon, which has the first one's key. Only their folders differ.
        if headers["originator"] == "codex-tui":
            return re.findall(r"<cwd>(.*?)</cwd>", "\n".join(strings(body)))[-1]
        return headers["authorization"].removeprefix("Bearer ")

    def is_aside(self, body):
        return "format" in (body.get("text") or {})

    def is_answer(self, item):
        return item.get("role") == "assistant" or item.get("type", "").endswith("_call")

    def call(self, step):
        match step.kind, *step.details:
            case "write", path, content:
                lines = "".join(f"+{line}\n" for line in content.splitlines())
                return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            case "shell", command:
                return "exec_command", {"cmd": command}
            case "delegate", task, _:
                name = f"helper_{next(_numbers)}"
                return "collaboration.spawn_agent", {"task_name": name, "message": task, "fork_turns": "none"}
            case "mcp", tool, arguments:
                return f"mcp__{SERVER}__{tool}", arguments
        return step.details

    def item(self, step, call_id):
        if step.kind == "say":
            content = [{"type": "output_text", "text": step.details[0]}]
            return {"type": "message", "role": "assistant", "content": content}
        name, arguments = self.call(step)
        if step.kind in ("write", "shell", "mcp"):  # The default model calls tools from JavaScript.
            name, arguments = "exec", f"text(await tools.{name}({json.dumps(arguments)}))"
        if isinstance(arguments, str):
            return {"type": "custom_tool_call", "call_id": call_id, "name": name, "input": arguments}
        namespace, _, name = name.rpartition(".")
        call = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        return call | ({"namespace": namespace} if namespace else {})

    def events(self, step, body):
        number = next(_numbers)
        return [
            {"type": "response.output_item.done", "item": self.item(step, f"call_{number}")},
            {"type": "response.completed", "response": {"id": f"resp_{number}"}},
        ]


class Google:
    routes, history = (":streamGenerateContent", ":generateContent"), "contents"

    def caller(self, headers, body):
        return headers["x-goog-api-key"]

    def is_aside(self, body):
        return not body.get("tools")

    def is_answer(self, item):
        return item.get("role") == "model"

    def call(self, step):
        match step.kind, *step.details:
            case "write", path, content:
                return "write_file", {"file_path": path, "content": content}
            case "shell", command:
                return "run_shell_command", {"command": command}
            case "delegate", task, _:
                return "invoke_agent", {"agent_name": "generalist", "prompt": task}
            case "mcp", tool, arguments:
                return f"mcp_{SERVER}_{tool}", arguments
        return step.details

    def events(self, step, body):
        if step.kind == "say" and "complete_task" in strings(body.get("tools")):  # How a subagent must end.
            part = {"functionCall": {"name": "complete_task", "args": {"result": {"response": step.details[0]}}}}
        elif step.kind == "say":
            part = {"text": step.details[0]}
        else:
            name, arguments = self.call(step)
            part = {"functionCall": {"name": name, "args": arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        # Without a count, the CLI finds that compressing the history would gain nothing.
        return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": len(json.dumps(body)) // 4}}]


APIS = (Anthropic(), OpenAI(), Google())
