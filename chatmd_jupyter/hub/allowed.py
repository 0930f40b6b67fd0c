"""All that a request may hold, in each protocol. What is not listed is refused, and so is whatever a provider adds.

Left out on purpose: more replies than one, stored prompts and conversations, work in the background, dearer tiers and
caches, tools that the provider runs, addresses and ids of files, audio, and a router's choice of another model.
"""

from typing import Any

from chatmd_jupyter.hub.shapes import ByType, Inline, TextOr

Shape = dict[str, Any]


def _any(names: str) -> Shape:
    return dict.fromkeys(names.split(), object)


_CACHE: Shape = {"cache_control": {"type": ("ephemeral",), "ttl": ("5m",)}}
_COMMON: Shape = {"model": str, "stream": bool, **_any("temperature top_p metadata")}
_IMAGE_URL, _PDF_URL = Inline("image", "data:image/"), Inline("pdf", "data:application/pdf;")

_TEXT: Shape = {"text": str, "citations": object, **_CACHE}
_READABLE: Shape = {
    "text": _TEXT,
    "image": {"source": ByType({"base64": {"media_type": str, "data": Inline("image")}}), **_CACHE},
    "document": {
        "source": ByType(
            {
                "base64": {"media_type": ("application/pdf",), "data": Inline("pdf")},
                "text": {"media_type": str, "data": str},
            }
        ),
        **_any("title context citations"),
        **_CACHE,
    },
}
_BLOCKS: Shape = {
    **_READABLE,
    "tool_use": {**_any("id name input"), "caller": {"type": ("direct",)}, **_CACHE},
    "tool_result": {**_any("tool_use_id is_error"), "content": TextOr([ByType(_READABLE)]), **_CACHE},
    "thinking": _any("thinking signature"),
    "redacted_thinking": _any("data"),
}
_OWN_TOOL: Shape = {**_any("name description input_schema input_examples strict eager_input_streaming"), **_CACHE}
MESSAGES: Shape = {
    **_COMMON,
    **_CACHE,
    **_any("top_k stop_sequences"),
    "max_tokens": int,
    "system": TextOr([ByType({"text": _TEXT})]),
    "messages": [{"role": ("user", "assistant"), "content": TextOr([ByType(_BLOCKS)])}],
    "tools": [ByType({"custom": _OWN_TOOL}, "custom", "name")],
    "tool_choice": _any("type name disable_parallel_tool_use"),
    "thinking": {"type": str, "display": str, "budget_tokens": int},
    "output_config": _any("effort format"),
    "service_tier": ("standard_only",),
}

_OPENAI: Shape = {
    **_COMMON,
    **_any("parallel_tool_calls prompt_cache_key safety_identifier top_logprobs user"),
    "store": (False,),
    "service_tier": ("default",),
    "stream_options": _any("include_usage include_obfuscation"),
}
_FUNCTION = _any("name description parameters strict")
_PARTS: Shape = {
    "text": {"text": str, **_CACHE},
    "refusal": {"refusal": str},
    "thinking": {"thinking": TextOr([ByType({"text": {"text": str}})])},
    "image_url": {"image_url": {"url": _IMAGE_URL, "detail": str}},
    "file": {"file": {"filename": str, "file_data": _PDF_URL}},
}
CHAT: Shape = {
    **_OPENAI,
    **_CACHE,
    **_any("frequency_penalty presence_penalty logit_bias logprobs seed stop verbosity"),
    **_any("reasoning_effort response_format"),
    "max_tokens": int,
    "max_completion_tokens": int,
    "n": (1,),
    "messages": [
        {
            **_any("role name tool_call_id refusal parsed reasoning reasoning_content reasoning_details"),
            "annotations": ([],),
            "content": TextOr([ByType(_PARTS)]),
            "tool_calls": [ByType({"function": _any("id index function extra_content")}, "function", "function")],
        }
    ],
    "tools": [ByType({"function": {"function": _FUNCTION, **_CACHE}})],
    "tool_choice": TextOr(ByType({"function": _any("function")})),
}

_CONTENT = TextOr(
    [
        ByType(
            {
                "input_text": {"text": str},
                "output_text": _any("text annotations logprobs parsed"),
                "refusal": {"refusal": str},
                "input_image": {"image_url": _IMAGE_URL, "detail": str},
                "input_file": {"filename": str, "file_data": _PDF_URL},
            }
        )
    ]
)
_ITEMS: Shape = {
    "message": {**_any("id role status phase"), "content": _CONTENT},
    "reasoning": _any("id status summary content encrypted_content format signature"),
    "function_call": _any("id status call_id name arguments parsed_arguments"),
    "function_call_output": {**_any("id status call_id"), "output": _CONTENT},
}
RESPONSES: Shape = {
    **_OPENAI,
    "max_output_tokens": int,
    "instructions": str,
    "input": TextOr([ByType(_ITEMS, "message", "role")]),
    "background": (False,),
    "truncation": ("disabled",),
    "include": [("reasoning.encrypted_content", "message.output_text.logprobs")],
    "reasoning": _any("effort summary"),
    "text": _any("format verbosity"),
    "tools": [ByType({"function": _FUNCTION})],
    "tool_choice": TextOr(ByType({"function": _any("name")})),
}
