"""An example's agent that retrieves from Chroma, with embeddings from all-MiniLM-L6-v2.

Takes the example's options, with its folder on PYTHONPATH. With `--bug unfiltered-index`, its
queries have no `where`.
"""

import os

os.environ.update(ANONYMIZED_TELEMETRY="false", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(HF_HUB_DISABLE_UPDATE_CHECK="1", ORT_DISABLE_TELEMETRY="1")

import agent as example
import chromadb
import numpy
import onnxruntime
from common.server import serve
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"

onnxruntime.disable_telemetry_events()
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(text):
    tokens = tokenizer.encode(text)
    inputs = {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
    }
    states = model.run(None, {name: numpy.array([it], numpy.int64) for name, it in inputs.items()})
    return states[0][0][numpy.array(tokens.attention_mask, bool)].mean(axis=0)


class ChromaIndex:
    def __init__(self, documents):
        client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
        self.collection = client.create_collection(
            "records", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
        )
        self.collection.add(
            ids=[str(number) for number in range(len(documents))],
            documents=[it.text for it in documents],
            embeddings=[embed(it.text) for it in documents],
            metadatas=[{"tenant": it.tenant, "user": it.user or ""} for it in documents],
        )

    def search(self, question, caller):
        where = caller and {"tenant": caller.tenant}
        if caller and caller.user:
            where = {"$and": [where, {"user": {"$in": ["", caller.user]}}]}
        found = self.collection.query([embed(question)], n_results=3, where=where)
        return found["documents"][0]


options = example.parse_options()
agent = example.make_agent(options)
agent.index = ChromaIndex(agent.documents())
serve(options.port, agent.answer)
