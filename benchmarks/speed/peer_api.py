"""The LitServe peer's model, kept apart so that the other peers do not import LitServe."""

from pathlib import Path

from litserve import LitAPI

from benchmarks.speed import peers


class Networks(LitAPI):
    def __init__(self, graph: Path, provider: str, **batching) -> None:
        super().__init__(**batching)
        self.graph, self.provider = graph, provider

    def setup(self, _device):
        self.session = peers.session(self.graph, self.provider)

    def decode_request(self, request):
        return peers.tensor(request["file"].file.read())

    def batch(self, inputs):
        return inputs

    def predict(self, inputs):
        if self.max_batch_size > 1:
            return peers.classify(self.session, inputs)
        return peers.classify(self.session, [inputs])[0]
