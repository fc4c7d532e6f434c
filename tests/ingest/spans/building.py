"""Short ways to write spans, and to read an episode's conversation."""

import json

from memoryreview.lib.text.conversation import turns

TRACE = "ab" * 16
START = 1_772_357_400 * 10**9  # 2026-03-01T09:30:00Z


def pairs(attributes):
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [
        {"key": key, "value": {kinds.get(type(value), "stringValue"): packed(value)}}
        for key, value in attributes.items()
    ]


def packed(value):
    return json.dumps(value) if isinstance(value, list | dict) else value


def span(number, attributes=None, parent=1, trace=TRACE, **fields):
    """Span 1 is the root, and each starts `number` seconds in."""
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == 1 else f"{parent:016x}",
        "name": f"span {number}",
        "startTimeUnixNano": str(START + (number - 1) * 10**9),
        "endTimeUnixNano": str(START + number * 10**9),
        "attributes": pairs(attributes or {}),
    } | fields


def request(*spans, resource=None):
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": list(spans)}]}
    return {"resourceSpans": [group]}


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def called(name, arguments, call_id=None):
    return {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}],
    }


def returned(response, call_id=None):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def chat(number, asked, *answered, extra=None, **fields):
    attributes = {"gen_ai.input.messages": asked, "gen_ai.output.messages": list(answered)}
    return span(number, {"gen_ai.operation.name": "chat"} | attributes | (extra or {}), **fields)


def tool(number, name, arguments, result=None, **fields):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    attributes |= {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
    return span(number, attributes, **fields)


def lines(messages):
    forms = {"speech": "{0.speaker}: {0.text}", "thinking": "({0.text})", "call": "{0.tool}({0.text})"}
    return [forms.get(turn.kind, "{0.tool} -> {0.text}").format(turn) for turn in turns(messages)]
