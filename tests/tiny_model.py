"""A SigLIP 2 with random weights, in the published layout, and a hub that serves it.

It knows nothing, but pictures of other colours get other vectors, and so do other texts.
"""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sentencepiece import SentencePieceTrainer

WIDTH, PATCH, SIDE, TOKENS, VOCABULARY = 64, 8, 32, 64, 40
NAME, REVISION = "tests/tiny-siglip", "1" * 40
SENTENCES = ["a dog on a beach", "the quick brown fox jumps over the lazy dog", "red green blue"]


def write_model(folder: Path, seed: int = 0) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tower = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH}
    tower |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    config = {
        "model_type": "siglip",
        "vision_config": tower | {"image_size": SIDE, "patch_size": PATCH},
        "text_config": tower | {"vocab_size": VOCABULARY, "max_position_embeddings": TOKENS},
    }
    (folder / "config.json").write_text(json.dumps(config))
    save_file(_weights(np.random.default_rng(seed)), folder / "model.safetensors")
    tokenizer = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES),
        model_writer=tokenizer,
        model_type="bpe",
        vocab_size=VOCABULARY,
        minloglevel=2,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
    )
    (folder / "tokenizer.model").write_bytes(tokenizer.getvalue())
    return folder


def _weights(rng):
    tensors = {}

    def draw(name, *shape, spread=0.1, mean=0):
        tensors[name] = rng.normal(mean, spread, shape).astype(np.float32)

    def linear(name, outputs=WIDTH, inputs=WIDTH):
        draw(f"{name}.weight", outputs, inputs, spread=inputs**-0.5)
        draw(f"{name}.bias", outputs)

    def norm(name):
        draw(f"{name}.weight", WIDTH, mean=1)
        draw(f"{name}.bias", WIDTH)

    def mlp(name):
        linear(f"{name}.mlp.fc1", outputs=2 * WIDTH)
        linear(f"{name}.mlp.fc2", inputs=2 * WIDTH)

    for tower, places in (("vision_model", (SIDE // PATCH) ** 2), ("text_model", TOKENS)):
        layer = f"{tower}.encoder.layers.0"
        draw(f"{tower}.embeddings.position_embedding.weight", places, WIDTH)
        for part in ("q", "k", "v", "out"):
            linear(f"{layer}.self_attn.{part}_proj")
        norm(f"{layer}.layer_norm1")
        norm(f"{layer}.layer_norm2")
        mlp(layer)
    draw("vision_model.embeddings.patch_embedding.weight", WIDTH, 3, PATCH, PATCH)
    draw("vision_model.embeddings.patch_embedding.bias", WIDTH)
    norm("vision_model.post_layernorm")
    draw("vision_model.head.probe", 1, 1, WIDTH)
    draw("vision_model.head.attention.in_proj_weight", 3 * WIDTH, WIDTH)
    draw("vision_model.head.attention.in_proj_bias", 3 * WIDTH)
    linear("vision_model.head.attention.out_proj")
    norm("vision_model.head.layernorm")
    mlp("vision_model.head")
    draw("text_model.embeddings.token_embedding.weight", VOCABULARY, WIDTH, spread=1)
    norm("text_model.final_layer_norm")
    linear("text_model.head")
    return tensors


class Hub(ThreadingHTTPServer):
    """As much of Hugging Face as a download needs, for one model, at `url` (for HF_ENDPOINT).

    While `up` is False it refuses everything. While `flowing` is clear, the weights stall halfway.
    While it is `garbling`, they arrive with their last bytes changed.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.folder, self.up, self.flowing, self.downloads = folder, True, threading.Event(), []
        self.garbling = False
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.flowing.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        name = path.removeprefix(f"/{NAME}/resolve/{REVISION}/")
        files = [file.name for file in hub.folder.iterdir()]
        if not hub.up:
            return self.send_error(503)
        if path.startswith(f"/api/models/{NAME}"):
            listing = {"id": NAME, "sha": REVISION, "siblings": [{"rfilename": f} for f in files]}
            body = json.dumps(listing).encode()
        elif name in files:
            body = (hub.folder / name).read_bytes()
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", REVISION)
        self.end_headers()
        if self.command == "GET":
            hub.downloads.append(name)
            if hub.garbling and name == "model.safetensors":
                body = body[:-8] + bytes(8)
            self.wfile.write(body[: len(body) // 2])
            if name == "model.safetensors":
                hub.flowing.wait()
            self.wfile.write(body[len(body) // 2 :])
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
