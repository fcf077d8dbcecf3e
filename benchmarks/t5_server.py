"""A Flan-T5 model behind /v1/chat/completions, on loopback, as a weak candidate.

python benchmarks/t5_server.py PORT [MODEL]

It needs torch and transformers, which the project does not.
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer


class Model:
    def __init__(self, name: str) -> None:
        self._name = name
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForSeq2SeqLM.from_pretrained(name).eval()

    def complete(self, body: dict) -> dict:
        """The model has no chat template, so the messages are written out as a dialogue."""
        lines = [f"{own['role'].title()}: {own['content']}" for own in body["messages"]]
        prompt = self._tokenizer("\n".join([*lines, "Assistant:"]), return_tensors="pt")
        with torch.inference_mode():
            written = self._model.generate(**prompt, max_new_tokens=body.get("max_tokens", 64))[0]
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop" if written[-1] == self._tokenizer.eos_token_id else "length",
        }
        usage = {"prompt_tokens": prompt.input_ids.shape[1], "completion_tokens": len(written) - 1}
        return {"model": self._name, "choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data = json.dumps(self.server.model.complete(body)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("model", nargs="?", default="google/flan-t5-base")
    options = parser.parse_args()
    torch.set_num_threads(1)
    model = Model(options.model)
    server = HTTPServer(("127.0.0.1", options.port), Handler)
    server.model = model
    server.serve_forever()


if __name__ == "__main__":
    main()
