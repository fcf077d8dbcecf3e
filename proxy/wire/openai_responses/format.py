"""This format's row in the table."""

from proxy.wire.openai_responses.compaction import CompactionRequest, InputTokensRequest
from proxy.wire.openai_responses.request import ResponsesRequest
from proxy.wire.wire_format import WireFormat

RESPONSES = WireFormat(ResponsesRequest, others=(CompactionRequest, InputTokensRequest))
