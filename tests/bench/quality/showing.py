"""A request as text for an answerer. Only ids and transport fields are left out."""

import json

PAGE_CHARACTERS = 24_000  # with its footer a page stays under 25,000, past which some shells cut output


def conversation(body):
    """What the model reads, as a list that later requests of the thread only add to."""
    items = [{key: value for key, value in item.items() if key != "id"} for item in body["input"]]
    if body.get("tools"):
        items.insert(0, {"type": "additional_tools", "tools": body["tools"]})
    if body.get("instructions"):
        items.insert(0, {"type": "message", "role": "system", "content": body["instructions"]})
    return items


def tools_in(items):
    for item in items:
        if item.get("type") in ("additional_tools", "namespace"):
            yield from tools_in(item["tools"])
        elif item.get("type") in ("custom", "function"):
            yield item


def is_reply(item):
    return item.get("role") == "assistant" or item["type"] in ("custom_tool_call", "function_call")


def pages_of(items, new_schema):
    sections = [section for item in items for section in _sections(item)]
    if new_schema:
        sections.append(("The final message must be JSON in this schema", json.dumps(new_schema)))
    text = "".join(f"===== {heading} =====\n{content}\n\n" for heading, content in sections)
    pages = []
    while len(text) > PAGE_CHARACTERS:
        end = text.rfind("\n", PAGE_CHARACTERS // 2, PAGE_CHARACTERS) + 1 or PAGE_CHARACTERS
        pages.append(text[:end])
        text = text[end:]
    return [*pages, text]


def _sections(item):
    match item:
        case {"type": "additional_tools"}:
            for tool in tools_in([item]):
                shape = tool.get("parameters") or tool.get("format")
                yield f"Tool: {tool['name']}", f"{tool['description']}\nInput: {json.dumps(shape)}"
        case _ if is_reply(item):
            yield (
                "Your own earlier reply",
                _text(item.get("content") or item.get("input") or item["arguments"]),
            )
        case {"role": role}:
            yield f"Message from the {role}", _text(item["content"])
        case {"output": output}:
            yield "Tool output", _text(output)
        case _:
            yield item["type"], json.dumps(item)


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] if "text" in part else json.dumps(part) for part in content)
