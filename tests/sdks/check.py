"""Holds requests against the SDKs' own types, and has the SDKs read the fakes' streams. `crates/llm/src/tests/sdks.rs` runs it."""

import collections.abc
import json
import sys
import types
import typing
from pathlib import Path
from typing import NotRequired, Required, get_args, get_origin

import anthropic
import openai
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

ASKED = [{"role": "user", "content": "Read lib.py"}]
SCHEMA = {"type": "object"}


def faults(value, wanted, place):
    """Unlike the SDKs, which send whatever they are given, this refuses a field that a type does not name."""
    origin, arguments = get_origin(wanted), get_args(wanted)
    if isinstance(wanted, TypeAliasType):
        return faults(value, wanted.__value__, place)
    if origin in (Required, NotRequired, typing.Annotated):
        return faults(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, choice, place) for choice in arguments), key=len)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{place}: {value!r} is none of {arguments}"]
    if is_typeddict(wanted) and isinstance(value, dict):
        fields = get_type_hints(wanted, include_extras=True)
        found = [f"{place}: lacks {name}" for name, it in fields.items() if get_origin(it) is Required and name not in value]
        for name, field in value.items():
            if name in fields:
                found += faults(field, fields[name], f"{place}.{name}")
            elif not hasattr(getattr(wanted, "__extra_items__", None), "__mro__"):
                found.append(f"{place}: has no field {name}")
        return found
    if origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return [fault for name, it in value.items() for fault in faults(it, arguments[1], f"{place}.{name}")]
    if origin is not None and origin is not dict and issubclass(origin, collections.abc.Iterable) and isinstance(value, list):
        return [fault for index, it in enumerate(value) for fault in faults(it, arguments[0], f"{place}[{index}]")]
    if isinstance(wanted, type) and not is_typeddict(wanted) and origin is None and isinstance(value, wanted):
        return []
    return [f"{place}: {value!r:.60} is no {wanted}"]


def read_messages(base_url, key):
    client = anthropic.Anthropic(base_url=base_url.removesuffix("/v1"), api_key=key, _strict_response_validation=True)
    tools = [{"name": "read_file", "input_schema": SCHEMA}]
    with client.messages.stream(model="m", max_tokens=100, messages=ASKED, tools=tools) as stream:
        reply = stream.get_final_message()
    assert reply.content[0].thinking == "Let me look." and reply.content[0].signature
    return reply.content[-1].input, reply.usage.output_tokens


def read_responses(base_url, key):
    client = openai.OpenAI(base_url=base_url, api_key=key, _strict_response_validation=True)
    tools = [{"type": "function", "name": "read_file", "parameters": SCHEMA, "strict": False}]
    with client.responses.stream(model="m", input=ASKED, tools=tools, store=False) as stream:
        reply = stream.get_final_response()
    assert reply.output[0].encrypted_content and reply.output[1].phase == "commentary"
    return json.loads(reply.output[-1].arguments), reply.usage.output_tokens


def read_chat(base_url, key):
    client = openai.OpenAI(base_url=base_url, api_key=key, _strict_response_validation=True)
    tools = [{"type": "function", "function": {"name": "read_file", "parameters": SCHEMA}}]
    counted = {"include_usage": True}
    with client.chat.completions.stream(model="m", max_tokens=100, messages=ASKED, tools=tools, stream_options=counted) as stream:
        reply = stream.get_final_completion()
    return json.loads(reply.choices[0].message.tool_calls[0].function.arguments), reply.usage.completion_tokens


SDKS = {
    "messages": (MessageCreateParamsStreaming, read_messages),
    "responses": (ResponseCreateParamsStreaming, read_responses),
    "chat": (CompletionCreateParamsStreaming, read_chat),
}

print(f"anthropic {anthropic.__version__}, openai {openai.__version__}")
for case in json.loads(Path(sys.argv[1]).read_text()):
    name = case["sdk"]
    request_type, read = SDKS[name]
    for request in case["requests"]:
        assert (found := faults(request, request_type, name)) == [], found
        # The check can fail, at the top and within.
        assert faults({**request, "effort": "high"}, request_type, name)
        assert faults({**request, "tools": [{**request["tools"][0], "made_up": 1}]}, request_type, name)
    assert (result := read(case["base_url"], case["key"])) == ({"path": "lib.py"}, 9), result
    print(f"{name}: {len(case['requests'])} requests are valid, and the stream is read")
