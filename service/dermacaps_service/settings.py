"""How the service is sized. `dermacaps serve` has an option or a variable for each."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    api_key: str | None = field(default=None, repr=False)
    workers: int | None = None  # by default, one for each usable core
    processes: bool = True  # otherwise all workers are threads, over one copy of the model
    queue: int = 64  # images waiting or being assessed
    memory: int = 900  # MiB for uploads and decoded pixels, on top of the model's own
    upload_seconds: float = 120
    stall_seconds: float = 10  # how long an upload may pause, or fall behind a slow line's pace
