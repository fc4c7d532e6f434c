"""Reads and writes OTLP/HTTP bodies. Protobuf is imported lazily, because most processes never need it."""

import gzip
import io
import json
import zlib
from typing import Any

from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import cleaned, parse_json

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
MAX_SPANS = 10_000
TOO_MANY_SPANS = f"A request may hold {MAX_SPANS:,} spans. Send smaller batches."


class Unsupported(Refusal):
    status = 415


def read_request(body: bytes, content_type: str, encoding: str) -> dict[str, Any]:
    """Parse an ExportTraceServiceRequest into its JSON form."""
    if content_type not in (PROTOBUF, JSON):
        raise Unsupported(f"The Content-Type must be {PROTOBUF} or {JSON}.")
    body = _decompressed(body, encoding.strip().lower())
    return _from_protobuf(body) if content_type == PROTOBUF else _from_json(body)


def write_response(content_type: str, rejected: int, reason: str) -> bytes:
    """Serialize an ExportTraceServiceResponse."""
    if content_type == JSON:
        partial = {"rejectedSpans": str(rejected), "errorMessage": reason}
        return json.dumps({"partialSuccess": partial} if rejected else {}).encode()
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = rejected
        response.partial_success.error_message = reason
    return response.SerializeToString()


def write_status(content_type: str, message: str) -> bytes:
    """Serialize a google.rpc.Status."""
    if content_type == JSON:
        return json.dumps({"message": message}).encode()
    from opentelemetry.proto.trace.v1.trace_pb2 import Status

    # A span's Status uses the same field number for its message, which saves a dependency on Google's.
    return Status(message=message).SerializeToString()


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity", "none"):
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise Unsupported("The Content-Encoding must be gzip or deflate, or be left out.")
    max_bytes = limits.REQUEST_BYTES + 1
    try:
        unpacked = _inflated(body, max_bytes) if encoding == "deflate" else _gunzipped(body, max_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"The body is not valid {encoding}.") from error
    if len(unpacked) == max_bytes:
        raise TooLarge(f"Unpacked, the request is larger than {limits.REQUEST_BYTES // limits.MB} MB.")
    return unpacked


def _gunzipped(body: bytes, max_bytes: int) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
        return file.read(max_bytes)


def _inflated(body: bytes, max_bytes: int) -> bytes:
    inflater = zlib.decompressobj()
    unpacked = inflater.decompress(body, max_bytes)
    if len(unpacked) < max_bytes and not inflater.eof:
        raise EOFError
    return unpacked


def _from_json(body: bytes) -> dict[str, Any]:
    try:
        request = parse_json(body.decode("utf-8-sig", "surrogatepass") or "{}")
    except UnicodeDecodeError as error:
        raise Invalid(f"The body is not UTF-8, at byte {error.start}.") from error
    if not isinstance(request, dict):
        raise Invalid("The body must be a JSON object.")
    _require_shape(request, ("resourceSpans", "scopeSpans", "spans"))
    return request


def _require_shape(message: dict[str, Any], path: tuple[str, ...]) -> None:
    """Reject a malformed list, whose spans would be lost silently. OTLP says to ignore unknown fields."""
    items = message.get(path[0]) if path else None
    if items is None:
        return
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Invalid("This must be a list of objects.", field=path[0])
    for item in items:
        _require_shape(item, path[1:])


def _from_protobuf(body: bytes) -> dict[str, Any]:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise Invalid("The body is not an ExportTraceServiceRequest in protobuf.") from error
    if sum(len(scope.spans) for group in request.resource_spans for scope in group.scope_spans) > MAX_SPANS:
        raise TooLarge(TOO_MANY_SPANS)
    found: dict[str, Any] = cleaned(MessageToDict(request))
    return found
