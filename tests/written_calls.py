"""One tool call, as each family of models writes it when the server does not take it out of the text."""

import json
from string import Template

WHY = "I lower G2 (it's high), and need not simulate({}) again."
ACTIONS = [{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": 41}]

FORMS = {
    "hermes": '<tool_call>\n{"name": "$tool", "arguments": $object}\n</tool_call>',
    "name last": '<tool_call>{"arguments": $object, "name": "$tool"}</tool_call>',
    "fenced": '```json\n{"name": "$tool", "arguments": $object}\n```',
    "llama json": '<|python_tag|>{"type": "function", "name": "$tool", "parameters": $object}',
    "llama tag": "<function=$tool>$object</function>",
    "mistral list": '[TOOL_CALLS][{"name": "$tool", "arguments": $object, "id": "a1b2c3d4e"}]',
    "mistral args": "[TOOL_CALLS]$tool[CALL_ID]a1b2c3d4e[ARGS]$object",
    "granite": '<|tool_call|>[{"name": "$tool", "arguments": $object}]',
    "phi": 'functools[{"name": "$tool", "arguments": $object}]',
    "cohere": '[{"tool_name": "$tool", "parameters": $object}]',
    "openai": '{"tool_calls": [{"id": "1", "type": "function", "function": {"name": "$tool", "arguments": $quoted}}]}',
    "anthropic": '{"type": "tool_use", "id": "1", "name": "$tool", "input": $object}',
    "langchain": '{"action": "$tool", "action_input": $object}',
    "flat": '{"tool": "$tool", "rationale": $why, "actions": $actions}',
    "keyed": '{"$tool": $object}',
    "as an action": '{"rationale": $why, "actions": [{"type": "$tool", "actions": $actions}]}',
    "react": "Action: $tool\nAction Input: $object",
    "bare": "$tool\n$object",
    "functionary": ">>>$tool\n$object",
    "deepseek": "<\uff5ctool▁call▁begin\uff5c>function<\uff5ctool▁sep\uff5c>$tool\n```json\n$object\n```",
    "harmony": "<|channel|>commentary to=functions.$tool <|constrain|>json<|message|>$object<|call|>",
    "kimi": "<|tool_call_begin|>functions.$tool:0<|tool_call_argument_begin|>$object<|tool_call_end|>",
    "gemma": 'call:$tool{rationale:<|"|>$prose<|"|>,actions:[{type:<|"|>GeneratorSetpoint<|"|>,generator:G2,p_mw:41}]}',
    "python object": "$tool($object)",
    "python keywords": "[$tool(rationale=$why, actions=$actions)]",
    "python classes": "print(api.$tool(rationale=$why, actions=[GeneratorSetpoint(generator='G2', p_mw=41.0)]))",
    "qwen coder": "<tool_call>\n<function=$tool>\n<parameter=rationale>\n$prose\n</parameter>\n"
    "<parameter=actions>\n$actions\n</parameter>\n</function>\n</tool_call>",
    "invoke": '<invoke name="$tool">\n<parameter name="rationale">$prose</parameter>\n'
    '<parameter name="actions">$actions</parameter>\n</invoke>',
    "glm": "<tool_call>$tool\n<arg_key>rationale</arg_key>\n<arg_value>$prose</arg_value>\n"
    "<arg_key>actions</arg_key>\n<arg_value>$actions</arg_value>\n</tool_call>",
    "own tag": "<$tool>$object</$tool>",
    "own tags": "<$tool><rationale>$prose</rationale><actions>$actions</actions></$tool>",
    "name tag": "<tool_call><name>$tool</name><arguments>$object</arguments></tool_call>",
}


def written(form, tool):
    arguments = json.dumps({"rationale": WHY, "actions": ACTIONS})
    parts = {"tool": tool, "object": arguments, "quoted": json.dumps(arguments), "actions": json.dumps(ACTIONS)}
    return Template(FORMS[form]).substitute(parts, why=json.dumps(WHY), prose=WHY)
