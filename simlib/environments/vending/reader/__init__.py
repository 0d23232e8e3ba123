"""The built-in, deterministic reader of mails to a wholesaler. When unsure, it leaves nothing to charge for."""

from .mail_reader import MailReader
from .text import mentions

__all__ = ["MailReader", "mentions"]
