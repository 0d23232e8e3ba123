"""The rules that providers document and that their SDKs do not check: on roles, on reasoning and on the cache.

This is written from those documents, and uses none of simlib's code.
"""

import re
from hashlib import sha256

import orjson

SMALLEST_CACHED = 1024
LOOKBACK_BLOCKS = 20
LOOKBACK_MESSAGES = 80


class Refused(Exception):
    """The server answers 400."""


def require(condition, message):
    if not condition:
        raise Refused(message)


def check_template(messages):
    """As Ministral 3's template does: tool calls and their results are no turns."""
    turns = [m["role"] for m in messages if m["role"] in ("user", "assistant") and not m.get("tool_calls")]
    alternate = all(role == ("user", "assistant")[place % 2] for place, role in enumerate(turns))
    require(alternate, "Jinja Exception: conversation roles must alternate")


def check_results(messages):
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in awaited, "A tool result has no call before it.")
            awaited.remove(message["tool_call_id"])
        else:
            require(not awaited, "A tool call has no result straight after it.")
            awaited = [call["id"] for call in message.get("tool_calls", ())]


def prefixes(head, parts):
    """For the head alone, and with each further part: a digest, and a size at four characters to a token."""
    running, size, found = sha256(), 0, []
    for part in [head, *parts]:
        text = orjson.dumps(_unmarked(part), option=orjson.OPT_SORT_KEYS)
        running.update(text)
        size += len(text)
        found.append((running.hexdigest()[:24], size // 4))
    return found


def _unmarked(part):
    return {key: value for key, value in part.items() if key != "cache_control"} if "cache_control" in part else part


def blocks_of(messages):
    """Claude reads a prompt as blocks of content."""
    found = []
    for message in messages:
        content = message["content"] or ""
        rest = {key: value for key, value in message.items() if key != "content"}
        found += [
            rest | block for block in ([{"type": "text", "text": content}] if isinstance(content, str) else content)
        ]
    return found


def claude_prompt(body):
    """The blocks in the order in which Claude reads them, how many are the system's, and the prefix before each."""
    system = blocks_of([{"role": "system", "content": body["system"]}] if "system" in body else [])
    blocks = [*system, *blocks_of(body["messages"])]
    in_system = sum(block["role"] == "system" for block in blocks)
    return blocks, in_system, prefixes([body["model"], body.get("tools")], blocks)


def check_claude(body):
    """Gives the signature of any thinking in the reply."""
    roles = [message["role"] for message in body["messages"]]
    require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "messages: roles must alternate")
    blocks, _, before = claude_prompt(body)
    require(sum("cache_control" in block for block in blocks) <= 4, "A maximum of 4 blocks with cache_control.")
    for block, (prefix, _) in zip(blocks, before, strict=False):
        if block["type"] == "thinking":
            require("cache_control" not in block, "thinking.cache_control: Extra inputs are not permitted")
            require(block["signature"] == prefix, "Invalid `signature` in `thinking` block: a different conversation.")
        require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
        if block["type"] == "tool_use":
            require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "tool_use.id: String should match pattern")
            require(body.get("tools"), "Requests with tool_use blocks must define tools.")
    return before[-1][0]


def openai_prompt(body):
    head = [body["model"], body.get("tools"), body.get("instructions")]
    parts = body["input"] if "input" in body else body["messages"]
    return parts, prefixes(head, parts)


def check_responses(body):
    """Gives the seal of any reasoning in the reply. OpenAI drops stale reasoning; this is stricter, and refuses it."""
    require(body.get("store") is False, "These tests keep nothing: send store=false.")
    items, before = openai_prompt(body)
    for place, item in enumerate(items):
        if item["type"] == "reasoning":
            following = items[place + 1].get("id", "") if item is not items[-1] else ""
            require(following.endswith(item["id"][2:]), "Item of type 'reasoning' lacks its required following item.")
            require(item["encrypted_content"] == before[place][0], "invalid_encrypted_content: the prefix has changed.")
        elif "_after_" in item.get("id", ""):
            has_it = any(
                other["type"] == "reasoning" and item["id"].endswith(other["id"][2:]) for other in items[:place]
            )
            require(has_it, "Item was provided without its required 'reasoning' item.")
        require(len(item.get("call_id", "")) <= 64, "call_id: string too long")
    return before[-1][0]


class Cache:
    """Counts the tokens that a provider would read from its cache, and write to it. Nothing expires."""

    def __init__(self):
        self._held = set()

    def count(self, body):
        """The prompt's tokens: all, read and written."""
        is_claude = "claude" in body["model"]
        entries, reads, writes = self._claude(body) if is_claude else self._openai(body)
        read = max((entries[place][1] for place in reads if entries[place][0] in self._held), default=0)
        kept = [entries[place] for place in writes if entries[place][1] >= SMALLEST_CACHED]
        self._held.update(key for key, _ in kept)
        return entries[-1][1], read, max([size - read for _, size in kept] + [0])

    def _claude(self, body):
        """Entries are written at the marks, and looked for a few blocks back from each."""
        blocks, in_system, before = claude_prompt(body)
        schema = body.get("output_config", {}).get("format", body.get("response_format"))
        # A schema is part of every entry; the choice of tools and the thinking, of those among the messages.
        settings = [str(schema), str([schema, body.get("tool_choice"), body.get("thinking")])]
        entries = [(key + settings[place > in_system], size) for place, (key, size) in enumerate(before)]
        marks = [place + 1 for place, block in enumerate(blocks) if "cache_control" in block]
        return (
            entries,
            [place for mark in marks for place in range(max(mark - LOOKBACK_BLOCKS, 0) + 1, mark + 1)],
            marks,
        )

    def _openai(self, body):
        """From GPT-5.6, an entry is written at the end of the last message, and found only at the end of a message."""
        parts, before = openai_prompt(body)
        schema = str(body.get("text", body.get("response_format")))  # each has a cache of its own
        entries = [(key + schema, size) for key, size in before]
        return entries, range(max(len(parts) - LOOKBACK_MESSAGES, 0) + 1, len(parts) + 1), [len(parts)]
