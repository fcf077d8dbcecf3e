"""This format's row in the table."""

from proxy.wire.openai_chat.request import ChatRequest
from proxy.wire.wire_format import WireFormat

CHAT = WireFormat(ChatRequest)
