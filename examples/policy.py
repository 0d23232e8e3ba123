"""A context policy: when the window is full, the model turns its older half into lessons.

simlib run params/vending.yaml --set context.policy=examples/policy.py:keep_lessons --set model.name=gpt-6-luna
"""

from simlib.agents.policies import Context
from simlib.models.messages import Message

INSTRUCTIONS = "Here is part of your past. List the lessons that you will need later, in at most 100 words."


def keep_lessons(context: Context) -> list[Message]:
    """Asked before every request. Returns the messages to send."""
    if not context.is_full:
        return context.messages
    half = len(context.messages) // 2
    older, newer = context.messages[:half], context.messages[half:]
    lessons = context.ask(INSTRUCTIONS, "\n".join(message.content for message in older))
    return [context.note(f"Lessons from your past: {lessons}"), *newer]
