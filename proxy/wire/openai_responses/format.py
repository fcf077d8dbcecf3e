"""This format's row in the table."""

from proxy.wire.openai_chat.format import CHAT
from proxy.wire.openai_responses.compaction import CompactionRequest, InputTokensRequest
from proxy.wire.openai_responses.judge import ResponsesJudge
from proxy.wire.openai_responses.request import ResponsesRequest
from proxy.wire.wire_format import WireFormat

RESPONSES = WireFormat(
    ResponsesRequest,
    judge=ResponsesJudge(),
    key_headers=CHAT.key_headers,
    client_key_header=CHAT.client_key_header,
    others=(CompactionRequest, InputTokensRequest),
)
