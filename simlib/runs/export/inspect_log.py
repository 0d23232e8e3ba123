"""Inspect AI's log, version 2. It is written without Inspect, which needs an older fsspec than simlib does."""

import io
import zipfile

import orjson

from simlib.agents.calls import read_arguments
from simlib.models.messages import Json, without
from simlib.runs.export.outgoing import Outgoing
from simlib.runs.transcripts import Row

# Inspect counts the cached part of a prompt apart from its input.
_USAGE = """
    select agent_id, model, sum(total_tokens)::bigint as total_tokens,
        sum(coalesce(prompt_tokens, context_tokens) - coalesce(cached_tokens, 0) - coalesce(cache_write_tokens, 0))
            ::bigint as input_tokens,
        sum(total_tokens - coalesce(prompt_tokens, context_tokens))::bigint as output_tokens,
        sum(cached_tokens)::bigint as input_tokens_cache_read,
        sum(cache_write_tokens)::bigint as input_tokens_cache_write,
        sum(reasoning_tokens)::bigint as reasoning_tokens,
        if(count(cost_usd) = count(*), sum(cost_usd), null) as total_cost
    from model_calls where not inherited group by grouping sets ((agent_id, model), (model))"""
_REFUSALS = "select agent_id, seq, result from tool_calls where error is not null"
_STATUSES = {"finished": "success", "failed": "error"}


def inspect_json(outgoing: Outgoing) -> bytes:
    header, samples = _log(outgoing)
    return orjson.dumps(header | {"samples": samples})


def inspect_archive(outgoing: Outgoing) -> bytes:
    header, samples = _log(outgoing)
    summaries = [
        without(sample, ["messages", "output"]) | {"completed": True, "message_count": len(sample["messages"])}
        for sample in samples
    ]
    members: Json = {
        "_journal/start.json": {key: header[key] for key in ("version", "eval", "plan")},
        **{f"samples/{sample['id']}_epoch_1.json": sample for sample in samples},
        "summaries.json": summaries,
        "header.json": header,
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, orjson.dumps(value))
    return content.getvalue()


def _log(outgoing: Outgoing) -> tuple[Json, list[Json]]:
    """A sample for each agent. Only a finished run has a score, since an endpoint's fault is none."""
    facts, agents = outgoing.facts, outgoing.agents
    usage: dict[str | None, Json] = {}
    for row in outgoing.rows(_USAGE):
        usage.setdefault(row.pop("agent_id"), {})[row["model"]] = without(row, ["model"])
    name, score = facts["score_name"], facts["score"] if facts["status"] == "finished" else None
    scores = None if score is None else {name: {"value": score, "explanation": "The score of the whole run."}}
    refused = {tuple(row.values()) for row in outgoing.rows(_REFUSALS)}
    samples = [_sample(outgoing, id, refused) | {"scores": scores, "model_usage": usage.get(id, {})} for id in agents]
    started, ended = f"{facts['created_at']}+00:00", f"{facts['updated_at']}+00:00"
    header = {
        "version": 2,
        "status": _STATUSES.get(facts["status"], "cancelled"),
        "eval": {
            **dict.fromkeys(("eval_id", "run_id", "task_id"), facts["run_id"]),
            "created": started,
            "task": facts["study"],
            "task_version": facts["rules_version"],
            "task_args": outgoing.settings,
            "dataset": {"name": "agents", "samples": len(agents), "sample_ids": agents},
            "model": facts["model"],
            "config": {"epochs": 1},
            "packages": {"simlib": facts["simlib_version"]},
            "metadata": facts,
            "viewer": {"trust_content": False},  # or it would show a model's text as Markdown, with links
        },
        "plan": {"name": "simlib", "steps": [], "config": {}},
        "stats": {"started_at": started, "completed_at": ended, "model_usage": usage.get(None, {})},
    }
    if scores:
        result = {"name": name, "scorer": name, "params": {}, "metrics": {name: {"name": name, "value": score}}}
        header["results"] = {"total_samples": len(agents), "completed_samples": len(agents), "scores": [result]}
    return header, samples


def _sample(outgoing: Outgoing, agent: str, refused: set[tuple[object, ...]]) -> Json:
    rows = outgoing.transcripts[agent]
    calls = {call["id"]: (row["seq"], call["name"]) for row in rows for call in row["tool_calls"]}
    messages = []
    for row in rows:
        about = {key: row[key] for key in ("seq", "day", "context_tokens", "window_start") if row[key] is not None}
        about |= {"labels": labels} if (labels := outgoing.labels(row)) else {}
        message = {"id": f"{agent}-{row['seq']}", "role": row["role"], "content": row["content"], "metadata": about}
        if row["role"] == "assistant":
            message |= _reply(row) | {"model": outgoing.player(row)}
        elif row["role"] == "tool":
            turn, tool = calls[row["tool_call_id"]]
            message |= {"tool_call_id": row["tool_call_id"], "function": tool}
            if (agent, turn, row["content"]) in refused:
                message["error"] = {"type": "unknown", "message": row["content"]}
        elif row["role"] == "summary":
            message |= {"role": "user", "metadata": about | {"summary": True}}
        messages.append(message)
    last_reply = [{"message": message} for message in messages if message["role"] == "assistant"][-1:]
    return {
        "id": agent,
        "epoch": 1,
        "input": next((row["content"] for row in rows if row["role"] == "user"), ""),
        "target": "",
        "messages": messages,
        "output": {"model": outgoing.player(rows[-1]), "choices": last_reply},
        "metadata": {"agent_id": agent},
    }


def _reply(row: Row) -> Json:
    parts = [{"type": "reasoning", "reasoning": row["reasoning"]}] if row["reasoning"] else []
    parts += [{"type": "text", "text": row["content"]}] if row["content"] else []
    calls = []
    for call in row["tool_calls"]:
        arguments = read_arguments(call["arguments"])[0]
        problem = f"Not a JSON object: {call['arguments']}" if arguments is None else None
        calls.append({"id": call["id"], "function": call["name"], "arguments": arguments or {}, "parse_error": problem})
    return {"content": parts or "", "tool_calls": calls or None, "source": "generate"}
