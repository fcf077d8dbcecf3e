"""A Hugging Face text classifier behind text-embeddings-inference's /predict, on loopback.

python benchmarks/classifier_server.py PORT [MODEL] [--threads N]

It needs torch and transformers, which the project does not.
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MAX_TOKENS = 512
MAX_BATCH = 32


class Model:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForSequenceClassification.from_pretrained(name).eval()

    def predict(self, inputs: str | list, truncate: bool) -> tuple[int, object]:
        is_batch = isinstance(inputs, list) and isinstance(inputs[0], list)
        texts = inputs if is_batch else [[inputs] if isinstance(inputs, str) else inputs]
        encoded = [
            self._tokenizer(*text, truncation=truncate, return_tensors="pt") for text in texts
        ]
        if len(texts) > MAX_BATCH or any(own.input_ids.shape[1] > MAX_TOKENS for own in encoded):
            return 413, {"error": "The input is too long.", "error_type": "Validation"}
        rows = [self._labels(own) for own in encoded]
        return 200, rows if is_batch else rows[0]

    def _labels(self, encoded: dict) -> list[dict]:
        with torch.inference_mode():
            scores = self._model(**encoded).logits[0].softmax(0).tolist()
        names = self._model.config.id2label
        rows = [{"label": names[number], "score": score} for number, score in enumerate(scores)]
        return sorted(rows, key=lambda row: -row["score"])


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, answer = self.server.model.predict(body["inputs"], bool(body.get("truncate")))
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("model", nargs="?", default=MODEL)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    model = Model(options.model)
    server = HTTPServer(("127.0.0.1", options.port), Handler)
    server.model = model
    server.serve_forever()


if __name__ == "__main__":
    main()
