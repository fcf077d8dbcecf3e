"""One admin request: who sent it, and its path, query and body as checked values."""

from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from policies.text import strict_json
from proxy.admin.sign_in import Operator
from proxy.http.errors import bad_request

Model = TypeVar("Model", bound=BaseModel)
_MAX_FIELDS = 500


@dataclass(frozen=True, slots=True)
class AdminRequest:
    http: Request
    body: bytes
    operator: Operator

    @property
    def name(self) -> str:
        """The agent's name or the turn's ID in the path."""
        return str(self.http.path_params["name"])

    @property
    def wants_page(self) -> bool:
        return "text/html" in self.http.headers.get("accept", "")

    def query(self, model: type[Model]) -> Model:
        pairs = self.http.query_params.items()
        return _validated(model, {key: value.strip() or None for key, value in pairs})

    def pairs(self) -> list[tuple[str, str]]:
        try:
            pairs = parse_qsl(self.body.decode(), max_num_fields=_MAX_FIELDS)
        except ValueError:
            raise bad_request("the body is neither a JSON object nor a form") from None
        return [(key, value.replace("\r\n", "\n")) for key, value in pairs]

    def form(self, model: type[Model]) -> Model:
        """A JSON object, or a form. In a form `a.b` is a key of `a`, and a key twice is a list."""
        fields: dict[str, Any] = {}
        if self.body.lstrip().startswith(b"{"):
            try:
                fields = strict_json.loads(self.body)
            except ValueError:
                raise bad_request("the body is neither a JSON object nor a form") from None
            return _validated(
                model, {k: None if v == "" and k != "reply" else v for k, v in fields.items()}
            )
        for key, value in self.pairs():
            outer, _, inner = key.partition(".")
            known = fields.get(outer)
            if inner:
                fields[outer] = (known if isinstance(known, dict) else {}) | {inner: value}
            elif known is None:
                fields[key] = value
            elif isinstance(known, list):
                fields[key] = [*known, value]
            else:
                fields[key] = [known, value]
        return _validated(model, fields)


def _validated(model: type[Model], fields: dict[str, Any]) -> Model:
    # A strict model must see an empty key to refuse it.
    is_strict = model.model_config.get("extra") == "forbid"
    try:
        return model.model_validate({k: v for k, v in fields.items() if v is not None or is_strict})
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        key = (*first["loc"], *getattr(cause, "location", ()), "body")[0]
        why = (
            str(cause or first["msg"])
            .replace("Input should be", "expected")
            .replace("Field required", "it is missing")
        )
        raise bad_request(f"`{str(key)[:40]}`: {why}".rstrip(".")) from None
